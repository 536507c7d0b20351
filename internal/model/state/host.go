package state

// Host is the machine that holds the only copy of the state. The zero value is none.
type Host struct {
	// BootID and MachineID are as a kubelet on that machine would report them. Either may be empty.
	BootID, MachineID string
	// InPod says that the server runs as a pod, which a drain of that machine would evict.
	InPod bool
}

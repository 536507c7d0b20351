package large

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// images is as long a list as a kubelet reports by default.
var images = func() []corev1.ContainerImage {
	list := make([]corev1.ContainerImage, 50)
	for i := range list {
		name := fmt.Sprint("registry.example.com/apps/app-", i)
		list[i] = corev1.ContainerImage{Names: []string{name + "@sha256:" + digest(name), name + ":1.24.3"}, SizeBytes: 100 << 20}
	}
	return list
}()

// Node returns the Ready Node of a number.
func Node(i int) *corev1.Node {
	name := NodeName(i)
	offers := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("32"), corev1.ResourceMemory: resource.MustParse("128Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("500Gi"), corev1.ResourcePods: resource.MustParse("110"),
	}
	condition := func(kind corev1.NodeConditionType, status corev1.ConditionStatus, reason, message string) corev1.NodeCondition {
		return corev1.NodeCondition{Type: kind, Status: status, Reason: reason, Message: message, LastHeartbeatTime: created, LastTransitionTime: created}
	}
	node := &corev1.Node{
		ObjectMeta: meta("Node", "", name),
		Spec:       corev1.NodeSpec{ProviderID: "example://" + name},
		Status: corev1.NodeStatus{
			Capacity: offers, Allocatable: offers, Images: images,
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: nodeAddress(i)}, {Type: corev1.NodeHostName, Address: name}},
			Conditions: []corev1.NodeCondition{
				condition(corev1.NodeMemoryPressure, corev1.ConditionFalse, "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
				condition(corev1.NodeDiskPressure, corev1.ConditionFalse, "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
				condition(corev1.NodePIDPressure, corev1.ConditionFalse, "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
				condition(corev1.NodeReady, corev1.ConditionTrue, "KubeletReady", "kubelet is posting ready status"),
			},
			NodeInfo: corev1.NodeSystemInfo{
				MachineID: digest(name)[:32], SystemUUID: string(uid("system" + name)), BootID: string(uid("boot" + name)),
				KernelVersion: "6.12.0", OSImage: "Debian GNU/Linux 13", ContainerRuntimeVersion: "containerd://2.1.4",
				KubeletVersion: "v1.34.3", OperatingSystem: "linux", Architecture: "amd64",
			},
		},
	}
	node.Labels = map[string]string{
		corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		corev1.LabelTopologyRegion: "east", corev1.LabelTopologyZone: fmt.Sprint("east-", i%3), corev1.LabelInstanceTypeStable: "c32",
		rackLabel: rack(i), "example.com/disk": "ssd",
	}
	node.Annotations = map[string]string{
		"node.alpha.kubernetes.io/ttl": "0", "volumes.kubernetes.io/controller-managed-attach-detach": "true",
	}
	return node
}

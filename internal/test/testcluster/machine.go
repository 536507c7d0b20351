package testcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/util/retry"
)

// A Machine is a simulated host with a kubelet. Only Name is required.
type Machine struct {
	Name        string
	Labels      map[string]string // beside the hostname, OS and architecture labels
	Taints      []corev1.Taint
	Addresses   []string            // internal IPs; default one that is unique
	Allocatable corev1.ResourceList // laid over 32 CPUs, 128 GiB and 110 pods

	SystemUUID, MachineID, ProviderID, BootID string // default unique
}

// Machines returns machines that have only names.
func Machines(names ...string) []Machine {
	machines := make([]Machine, len(names))
	for i, name := range names {
		machines[i].Name = name
	}
	return machines
}

// AddNodes boots the machines, and returns once their Nodes are Ready and free of the not-ready taint.
func (c *Cluster) AddNodes(ctx context.Context, machines ...Machine) error {
	for _, m := range machines {
		if _, err := c.kubelets.host(m.Name); err == nil {
			return fmt.Errorf("machine %q exists already; use RestartKubelet or Replace", m.Name)
		}
	}
	return inParallel(ctx, machines, c.ReplaceInPlace)
}

// PowerOff stops a machine dead. Its Node's readiness becomes Unknown, and its pods go unready and never finish terminating.
func (c *Cluster) PowerOff(ctx context.Context, name string) error {
	h, err := c.kubelets.host(name)
	if err != nil {
		return err
	}
	h.off = true
	_, err = c.reportStatus(ctx, h)
	c.kubelets.setHost(h)
	return ignoreNotFound(err)
}

// PowerOn boots a machine with a new boot ID. Its pods start afresh, and its Node is registered again if it was deleted.
func (c *Cluster) PowerOn(ctx context.Context, name string) error {
	h, err := c.kubelets.host(name)
	if err != nil {
		return err
	}
	if err := c.stopPods(ctx, h); err != nil {
		return err
	}
	h.BootID = newID()
	return c.startKubelet(ctx, h.Machine)
}

// stopPods returns once no pod of a machine is Ready, however briefly it has been off.
func (c *Cluster) stopPods(ctx context.Context, h host) error {
	h.off = true
	c.kubelets.setHost(h)
	return Poll(ctx, "the pods of "+h.Name+" to stop", func() error {
		pods, err := c.system.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + h.Name})
		if err == nil && slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return !finished(&pod) && hasReadyCondition(&pod) }) {
			return errors.New("some are Ready")
		}
		return err
	})
}

// Reboot restarts a machine too fast for its Node to be seen not Ready. Its pods go unready, and start again.
func (c *Cluster) Reboot(ctx context.Context, name string) error { return c.PowerOn(ctx, name) }

// RestartKubelet registers the machine's Node again if it was deleted, with the same identity and a new UID.
// A kubelet that keeps running never does.
func (c *Cluster) RestartKubelet(ctx context.Context, name string) error {
	h, err := c.kubelets.host(name)
	if err != nil {
		return err
	}
	if h.off {
		return fmt.Errorf("machine %q is off; use PowerOn", name)
	}
	return c.startKubelet(ctx, h.Machine)
}

// Replace deletes the Node of m's name, if there is one, and has m register under a new UID.
func (c *Cluster) Replace(ctx context.Context, m Machine) error {
	nodes := c.system.CoreV1().Nodes()
	if err := ignoreNotFound(nodes.Delete(ctx, m.Name, metav1.DeleteOptions{})); err != nil {
		return err
	}
	if node, err := nodes.Get(ctx, m.Name, metav1.GetOptions{}); err == nil {
		return fmt.Errorf("finalizers %v hold Node %s; remove them, or use ReplaceInPlace", node.Finalizers, m.Name)
	}
	return c.ReplaceInPlace(ctx, m)
}

// ReplaceInPlace has m take over the Node of its name. As with a real kubelet,
// only the status changes: the UID, labels, taints and provider ID stay.
func (c *Cluster) ReplaceInPlace(ctx context.Context, m Machine) error {
	if len(m.Addresses) == 0 {
		m.Addresses = []string{newAddress()}
	}
	m.SystemUUID = cmp.Or(m.SystemUUID, newID())
	m.MachineID = cmp.Or(m.MachineID, newID())
	m.ProviderID = cmp.Or(m.ProviderID, "testcluster://"+newID())
	m.BootID = cmp.Or(m.BootID, newID())
	return c.startKubelet(ctx, m)
}

func (c *Cluster) startKubelet(ctx context.Context, m Machine) error {
	h := host{Machine: m}
	node, err := c.system.CoreV1().Nodes().Create(ctx, h.node(), metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		node, err = c.reportStatus(ctx, h)
	}
	if err != nil {
		return fmt.Errorf("register Node %s: %w", m.Name, err)
	}
	c.kubelets.setHost(h)

	return Poll(ctx, "Node "+m.Name+" to be schedulable", func() error {
		seen, err := c.system.CoreV1().Nodes().Get(ctx, m.Name, metav1.GetOptions{})
		if err != nil || seen.UID != node.UID {
			return ignoreNotFound(err) // the program under test may delete it at once
		}
		if slices.ContainsFunc(seen.Spec.Taints, func(t corev1.Taint) bool {
			return t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
		}) {
			return errors.New("it is tainted as not ready")
		}
		return nil
	})
}

func (c *Cluster) reportStatus(ctx context.Context, h host) (node *corev1.Node, err error) {
	nodes := c.system.CoreV1().Nodes()
	backoff := retry.DefaultRetry
	backoff.Steps = 100
	err = retry.RetryOnConflict(backoff, func() error {
		if node, err = nodes.Get(ctx, h.Name, metav1.GetOptions{}); err != nil {
			return err
		}
		h.report(&node.Status)
		node, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
		return err
	})
	return node, err
}

// A host is a machine and its state.
type host struct {
	Machine
	off bool
}

func (h host) node() *corev1.Node {
	labels := map[string]string{corev1.LabelHostname: h.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	maps.Copy(labels, h.Labels)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: h.Name, Labels: labels},
		Spec:       corev1.NodeSpec{ProviderID: h.ProviderID, Taints: h.Taints},
	}
	h.report(&node.Status)
	return node
}

// report fills in the parts of a status that a kubelet owns.
func (h host) report(status *corev1.NodeStatus) {
	status.NodeInfo = corev1.NodeSystemInfo{SystemUUID: h.SystemUUID, MachineID: h.MachineID, BootID: h.BootID}
	status.Addresses = nil
	for _, address := range h.Addresses {
		status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address})
	}
	status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: h.Name})
	status.Allocatable = corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("32"),
		corev1.ResourceMemory: resource.MustParse("128Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	maps.Copy(status.Allocatable, h.Allocatable)
	status.Capacity = status.Allocatable

	now := metav1.Now()
	ready := corev1.NodeCondition{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
		LastHeartbeatTime: now, LastTransitionTime: now,
	}
	if h.off {
		ready.Status, ready.Reason = corev1.ConditionUnknown, "NodeStatusUnknown"
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	if i < 0 {
		status.Conditions = append(status.Conditions, ready)
	} else if status.Conditions[i].Status != ready.Status {
		status.Conditions[i] = ready
	}
}

func newID() string { return string(uuid.NewUUID()) }

var addresses atomic.Uint32

// newAddress returns a loopback address, so that whatever dials a Node stays on this machine.
func newAddress() string {
	n := addresses.Add(1)
	return netip.AddrFrom4([4]byte{127, 1 + byte(n>>16), byte(n >> 8), byte(n)}).String()
}

package capacity

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked/internal/model/live"
)

const (
	host = corev1.LabelHostname
	zone = "zone"
	gpu  = "example.com/gpu"
)

// world builds a view. Its nodes have 4 CPUs and 16 GiB, and its pods ask for nothing, unless told otherwise.
type world struct {
	view    *live.View
	trimmer live.Trimmer
	serial  int
}

func newWorld() *world { return &world{view: live.NewView()} }

type (
	nodeOption = func(*corev1.Node)
	podOption  = func(*corev1.Pod)
)

// nodes adds a node for each word of names.
func (w *world) nodes(names string, options ...nodeOption) {
	for name := range strings.FieldsSeq(names) {
		n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{host: name}}}
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		n.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("16Gi"), "pods": resource.MustParse("110")}
		for _, option := range options {
			option(n)
		}
		w.view.Nodes.Put(n)
	}
}

// pods adds a replica of app for each word of nodes. The node "-" is none.
func (w *world) pods(app, nodes string, options ...podOption) {
	for name := range strings.FieldsSeq(nodes) {
		w.serial++
		pod := newPod(app, fmt.Sprintf("%s-%d", app, w.serial))
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app, UID: types.UID(app), Controller: new(true)}}
		pod.Spec.NodeName, pod.Status.Phase = name, corev1.PodRunning
		if name == "-" {
			pod.Spec.NodeName, pod.Status.Phase = "", corev1.PodPending
		}
		for _, option := range options {
			option(pod)
		}
		w.view.Pods.Put(w.trimmer.PodOf(pod))
	}
}

// volume binds a claim to a volume that only nodes with a label can reach.
func (w *world) volume(claim, label, value string, ephemeral bool) {
	key := live.Key{Namespace: "shop", Name: claim}
	w.view.Claims.Put(&live.Claim{Key: key, Ephemeral: ephemeral})
	w.view.Volumes.Put(&live.Volume{Name: claim, Claim: key, Bound: true, Affinity: nodesWhere(label, corev1.NodeSelectorOpIn, value)})
}

// moving returns the pods that a drain would have made again elsewhere.
func moving(view *live.View, node string) []*live.Pod {
	return slices.DeleteFunc(slices.Clone(view.PodsOn(node)), func(p *live.Pod) bool { return !p.Running() || p.Owner.Is("apps", "DaemonSet") })
}

func place(m *Model, node string) []Misfit { return m.Place(m.view.Node(node), moving(m.view, node)) }

func among(names ...string) func(string) bool {
	return func(name string) bool { return slices.Contains(names, name) }
}

func newPod(app, name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: map[string]string{"app": app}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Image: "simulated", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}},
		}}},
	}
}

func labelled(name, value string) nodeOption { return func(n *corev1.Node) { n.Labels[name] = value } }

func offers(name corev1.ResourceName, amount string) nodeOption {
	return func(n *corev1.Node) { n.Status.Allocatable[name] = resource.MustParse(amount) }
}

func tainted(key, value string, effect corev1.TaintEffect) nodeOption {
	return func(n *corev1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Value: value, Effect: effect})
	}
}

func cordon(n *corev1.Node) {
	n.Spec.Unschedulable = true
	n.Spec.Taints = append(n.Spec.Taints, cordonTaint)
}

func asks(name corev1.ResourceName, amount string) podOption {
	quantity := resource.MustParse(amount)
	return func(p *corev1.Pod) {
		r := p.Spec.Containers[0].Resources
		r.Requests[name], r.Limits[name] = quantity, quantity
	}
}

func cpu(amount string) podOption { return asks("cpu", amount) }

func tolerates(key string) podOption {
	return func(p *corev1.Pod) {
		p.Spec.Tolerations = append(p.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
}

func selects(name, value string) podOption {
	return func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{name: value} }
}

func nodesWhere(label string, op corev1.NodeSelectorOperator, values ...string) *corev1.NodeSelector {
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: label, Operator: op, Values: values}}}
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}
}

func affinityOf(p *corev1.Pod) *corev1.Affinity {
	if p.Spec.Affinity == nil {
		p.Spec.Affinity = &corev1.Affinity{}
	}
	return p.Spec.Affinity
}

func requires(label string, op corev1.NodeSelectorOperator, values ...string) podOption {
	return func(p *corev1.Pod) {
		affinityOf(p).NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: nodesWhere(label, op, values...)}
	}
}

func listens(ip string, port int32, protocol corev1.Protocol) podOption {
	return func(p *corev1.Pod) {
		p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostIP: ip, HostPort: port, ContainerPort: port, Protocol: protocol}}
	}
}

func mounts(claim string) podOption {
	return func(p *corev1.Pod) {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: claim, VolumeSource: source})
	}
}

func podsOf(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func terms(app, by string, options []func(*corev1.PodAffinityTerm)) []corev1.PodAffinityTerm {
	term := corev1.PodAffinityTerm{TopologyKey: by, LabelSelector: podsOf(app)}
	for _, option := range options {
		option(&term)
	}
	return []corev1.PodAffinityTerm{term}
}

func avoids(app, by string, options ...func(*corev1.PodAffinityTerm)) podOption {
	return func(p *corev1.Pod) {
		affinityOf(p).PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms(app, by, options)}
	}
}

func seeks(app, by string) podOption {
	return func(p *corev1.Pod) {
		affinityOf(p).PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms(app, by, nil)}
	}
}

type spreadOption = func(*corev1.TopologySpreadConstraint)

// spreads keeps the replicas of a pod's application within a skew of 1.
func spreads(by string, options ...spreadOption) podOption {
	return func(p *corev1.Pod) {
		c := corev1.TopologySpreadConstraint{MaxSkew: 1, TopologyKey: by, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: podsOf(p.Labels["app"])}
		for _, option := range options {
			option(&c)
		}
		p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, c)
	}
}

func honorTaints(c *corev1.TopologySpreadConstraint) {
	c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
}

func ignoreAffinity(c *corev1.TopologySpreadConstraint) {
	c.NodeAffinityPolicy = new(corev1.NodeInclusionPolicyIgnore)
}

func perRevision(c *corev1.TopologySpreadConstraint) { c.MatchLabelKeys = []string{live.HashLabel} }

func minDomains(n int32) spreadOption {
	return func(c *corev1.TopologySpreadConstraint) { c.MinDomains = &n }
}

func revision(hash string) podOption { return func(p *corev1.Pod) { p.Labels[live.HashLabel] = hash } }

func inPhase(phase corev1.PodPhase) podOption { return func(p *corev1.Pod) { p.Status.Phase = phase } }

func terminating(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Unix(1, 0)) }

func maxSkew(n int32) spreadOption { return func(c *corev1.TopologySpreadConstraint) { c.MaxSkew = n } }

package kube

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/cked/cked"
)

// Nodes returns access to Nodes in which guard is asked just before each write is sent.
func (c *Client) Nodes(guard func() error) cked.Nodes { return nodes{c, c.api.CoreV1().Nodes(), guard} }

// Pods returns access to Pods in which guard is asked just before each write is sent.
func (c *Client) Pods(guard func() error) cked.Pods { return pods{c.api.CoreV1(), guard} }

// patch is a merge patch that applies to one version of one object only.
type patch struct {
	Metadata struct {
		UID             types.UID               `json:"uid"`
		ResourceVersion string                  `json:"resourceVersion"`
		Labels          map[string]*string      `json:"labels,omitempty"`
		Annotations     map[string]*string      `json:"annotations,omitempty"`
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Taints        *[]corev1.Taint `json:"taints,omitempty"`
		Unschedulable *bool           `json:"unschedulable,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Conditions []conditionPatch `json:"conditions"`
	} `json:"status,omitzero"`
}

type conditionPatch struct {
	corev1.NodeCondition
	Directive string `json:"$patch,omitempty"`
}

func newPatch(before, after *metav1.ObjectMeta) *patch {
	p := &patch{}
	p.Metadata.UID, p.Metadata.ResourceVersion = before.UID, before.ResourceVersion
	p.Metadata.Labels = difference(before.Labels, after.Labels)
	p.Metadata.Annotations = difference(before.Annotations, after.Annotations)
	if !reflect.DeepEqual(before.OwnerReferences, after.OwnerReferences) {
		p.Metadata.OwnerReferences = after.OwnerReferences
	}
	return p
}

func difference(before, after map[string]string) map[string]*string {
	changes := map[string]*string{}
	for key := range before {
		if _, ok := after[key]; !ok {
			changes[key] = nil
		}
	}
	for key, value := range after {
		if old, ok := before[key]; !ok || old != value {
			changes[key] = &value
		}
	}
	return changes
}

func conditionChanges(before, after []corev1.NodeCondition) []conditionPatch {
	var changes []conditionPatch
	for _, old := range before {
		if !slices.ContainsFunc(after, func(c corev1.NodeCondition) bool { return c.Type == old.Type }) {
			changes = append(changes, conditionPatch{corev1.NodeCondition{Type: old.Type}, "delete"})
		}
	}
	for _, c := range after {
		if !slices.Contains(before, c) {
			changes = append(changes, conditionPatch{NodeCondition: c})
		}
	}
	return changes
}

// withCordonTaint returns a Node's taints as kube-controller-manager would leave them, given its cordon. That
// spares it a write of its own, which would make cked's next write or delete start again on a conflict.
func withCordonTaint(spec *corev1.NodeSpec) []corev1.Taint {
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	taints := slices.DeleteFunc(slices.Clone(spec.Taints), func(t corev1.Taint) bool { return cordon.MatchTaint(&t) })
	if spec.Unschedulable {
		cordon.TimeAdded = new(metav1.Now())
		taints = append(taints, cordon)
	}
	return taints
}

type nodes struct {
	client *Client
	api    typedcorev1.NodeInterface
	guard  func() error
}

func (n nodes) Get(ctx context.Context, name string) (*corev1.Node, error) {
	return n.api.Get(ctx, name, metav1.GetOptions{})
}

func (n nodes) Patch(ctx context.Context, before, after *corev1.Node) (*corev1.Node, error) {
	stored := before
	send := func(p *patch, kind types.PatchType, subresource ...string) error {
		body, err := json.Marshal(p)
		if err == nil {
			stored, err = n.api.Patch(guarded(ctx, n.guard), before.Name, kind, body, metav1.PatchOptions{}, subresource...)
		}
		return err
	}
	p := newPatch(&before.ObjectMeta, &after.ObjectMeta)
	if !equality.Semantic.DeepEqual(before.Spec.Taints, after.Spec.Taints) {
		p.Spec.Taints = &after.Spec.Taints
	}
	if before.Spec.Unschedulable != after.Spec.Unschedulable {
		p.Spec.Unschedulable, p.Spec.Taints = &after.Spec.Unschedulable, new(withCordonTaint(&after.Spec))
	}
	// Conditions go first, so that an undo cut short leaves the annotation that calls for another.
	if changes := conditionChanges(before.Status.Conditions, after.Status.Conditions); len(changes) > 0 {
		status := newPatch(&before.ObjectMeta, &before.ObjectMeta)
		status.Status.Conditions = changes
		if err := send(status, types.StrategicMergePatchType, "status"); err != nil {
			return nil, err
		}
		p.Metadata.ResourceVersion = stored.ResourceVersion
	}
	if len(p.Metadata.Labels)+len(p.Metadata.Annotations) > 0 || p.Spec.Taints != nil || p.Spec.Unschedulable != nil {
		if err := send(p, types.MergePatchType); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

func (n nodes) Delete(ctx context.Context, node *corev1.Node) error {
	only := &metav1.Preconditions{UID: &node.UID, ResourceVersion: &node.ResourceVersion}
	return n.api.Delete(guarded(ctx, n.guard), node.Name, metav1.DeleteOptions{Preconditions: only})
}

type pods struct {
	api   typedcorev1.CoreV1Interface
	guard func() error
}

func (p pods) Get(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
	return p.api.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
}

func (p pods) OnNode(ctx context.Context, node string) ([]corev1.Pod, error) {
	return allItems[corev1.Pod](ctx, p.api.Pods("").List, fields.OneTermEqualSelector("spec.nodeName", node).String())
}

func (p pods) Patch(ctx context.Context, before, after *corev1.Pod) (*corev1.Pod, error) {
	body, err := json.Marshal(newPatch(&before.ObjectMeta, &after.ObjectMeta))
	if err != nil {
		return nil, err
	}
	return p.api.Pods(before.Namespace).Patch(guarded(ctx, p.guard), before.Name, types.MergePatchType, body, metav1.PatchOptions{})
}

func (p pods) Evict(ctx context.Context, pod *corev1.Pod) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
	}
	// client-go would sleep on a 429 and send it again; when to retry is the strategy's business.
	return p.api.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		MaxRetries(0).Body(eviction).Do(guarded(ctx, p.guard)).Error()
}

func (p pods) Delete(ctx context.Context, pod *corev1.Pod) error {
	only := metav1.NewUIDPreconditions(string(pod.UID))
	return p.api.Pods(pod.Namespace).Delete(guarded(ctx, p.guard), pod.Name, metav1.DeleteOptions{Preconditions: only})
}

// Announce publishes a Kubernetes Event, unless one of that name has been.
func (c *Client) Announce(ctx context.Context, event *corev1.Event) error {
	_, err := c.api.CoreV1().Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

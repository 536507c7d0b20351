package sim

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

// infrastructure is the world as one task reaches it.
type infrastructure struct{ t *task }

type (
	nodeAPI   infrastructure
	podAPI    infrastructure
	entryAPI  infrastructure
	memberAPI infrastructure
)

func (i infrastructure) Nodes() cked.Nodes     { return nodeAPI(i) }
func (i infrastructure) Pods() cked.Pods       { return podAPI(i) }
func (i infrastructure) Entries() cked.Entries { return entryAPI(i) }
func (i infrastructure) Members() cked.Members { return memberAPI(i) }

// ask is call for a request that returns something.
func ask[T any](ctx context.Context, t *task, r request, serve func() (T, error)) (result T, err error) {
	var served T
	r.serve = func() (err error) {
		served, err = serve()
		return err
	}
	if err = t.call(ctx, &r); err == nil {
		result = served
	}
	return result, err
}

func (i infrastructure) Run(ctx context.Context, p cked.Program) (cked.Exit, error) {
	return ask(ctx, i.t, request{what: p.Args[0], to: toMachine, writes: true}, func() (cked.Exit, error) {
		return i.t.w.hardware.execute(p, i.t), nil
	})
}

func (a nodeAPI) Get(ctx context.Context, name string) (*corev1.Node, error) {
	return ask(ctx, a.t, request{what: "get Node"}, func() (*corev1.Node, error) {
		m := a.t.w.machine(name)
		if name == a.t.Node {
			a.t.saw.node, a.t.saw.read = m.node, true
		}
		if m.node != nil && m.name == name {
			return m.node, nil
		}
		return nil, apierrors.NewNotFound(nodeResource, name)
	})
}

func (a nodeAPI) WithAddress(ctx context.Context, address string) ([]*corev1.Node, error) {
	return ask(ctx, a.t, request{what: "list the Nodes at " + address + " for"}, func() ([]*corev1.Node, error) {
		found := a.t.w.reporting(address)
		a.t.saw.reporting = map[string][]*corev1.Node{address: found}
		return slices.Clone(found), nil
	})
}

// Patch takes two writes, as it does in internal/kube: the conditions, and then the rest.
func (a nodeAPI) Patch(ctx context.Context, before, after *corev1.Node) (stored *corev1.Node, err error) {
	stored = before
	if !slices.Equal(before.Status.Conditions, after.Status.Conditions) {
		status := *before
		status.Status.Conditions = after.Status.Conditions
		if stored, err = a.replace(ctx, "patch the status of Node", before, &status); err != nil {
			return nil, err
		}
	}
	if sameSpec(before, after) {
		return stored, nil
	}
	return a.replace(ctx, "patch Node", stored, live.Editable(after))
}

func (a nodeAPI) Delete(ctx context.Context, node *corev1.Node) error {
	_, err := a.replace(ctx, "delete Node", node, nil)
	return err
}

func (a nodeAPI) replace(ctx context.Context, what string, before, after *corev1.Node) (*corev1.Node, error) {
	return ask(ctx, a.t, request{what: what, writes: true}, func() (*corev1.Node, error) {
		m := a.t.w.machine(before.Name)
		err := m.stillAt(before)
		if err == nil {
			a.t.w.setNode(m, after, a.t)
		}
		return after, err
	})
}

func sameSpec(a, b *corev1.Node) bool {
	return a.Spec.Unschedulable == b.Spec.Unschedulable && slices.Equal(a.Spec.Taints, b.Spec.Taints) &&
		maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations)
}

func (a podAPI) Get(ctx context.Context, _, name string) (*corev1.Pod, error) {
	return ask(ctx, a.t, request{what: "get " + name}, func() (*corev1.Pod, error) {
		p, err := a.t.w.pod(name)
		if err != nil {
			return nil, err
		}
		return p.object, nil
	})
}

func (a podAPI) OnNode(ctx context.Context, node string) ([]corev1.Pod, error) {
	return ask(ctx, a.t, request{what: "list the pods on"}, func() (list []corev1.Pod, _ error) {
		for _, p := range a.t.w.pods {
			if p.object.Spec.NodeName == node {
				list = append(list, *p.object)
			}
		}
		return list, nil
	})
}

func (a podAPI) Patch(ctx context.Context, before, after *corev1.Pod) (*corev1.Pod, error) {
	return ask(ctx, a.t, request{what: "patch " + before.Name, writes: true}, func() (*corev1.Pod, error) {
		return a.t.w.patchPod(before, after, a.t)
	})
}

func (a podAPI) Evict(ctx context.Context, pod *corev1.Pod) error {
	return a.t.call(ctx, &request{what: "evict " + pod.Name, writes: true, serve: func() error { return a.t.w.evict(pod, a.t) }})
}

func (a podAPI) Delete(ctx context.Context, pod *corev1.Pod) error {
	return a.t.call(ctx, &request{what: "delete " + pod.Name, writes: true, serve: func() error { return a.t.w.sendAway(pod, false, a.t) }})
}

func (a entryAPI) Get(ctx context.Context, id cked.EntryID) (*cked.Entry, error) {
	return ask(ctx, a.t, request{what: "get the entry of", to: toEtcd}, func() (*cked.Entry, error) {
		return a.t.w.stored.Entry(id).Clone(), nil
	})
}

func (a entryAPI) Save(ctx context.Context, _ string, e *cked.Entry) error {
	sent := e.Clone()
	revision, err := ask(ctx, a.t, request{what: "save the entry of", to: toEtcd, writes: true}, func() (int64, error) {
		err := a.t.w.db.save(&a.t.writer, sent)
		return a.t.w.stored.Revision, err
	})
	if err == nil {
		e.Revision = revision
	}
	return err
}

func (a memberAPI) List(ctx context.Context) ([]cked.Member, error) {
	return ask(ctx, a.t, request{what: "list members for"}, func() ([]cked.Member, error) { return a.t.w.members(), nil })
}

func (a memberAPI) CheckRights(ctx context.Context) error {
	return a.t.call(ctx, &request{what: "check the rights in etcd for", serve: func() error { return nil }})
}

func (a memberAPI) Remove(ctx context.Context, member cked.Member, _ []cked.Member) error {
	return a.t.call(ctx, &request{what: "remove the member of", writes: true, serve: func() error {
		if w, m := a.t.w, a.t.w.machines[member.ID]; m.member {
			w.logf(operators, "%s %s: removed", a.t.name, m.name)
			m.member = false
			w.check.memberRemoved(m, a.t)
		}
		return nil
	}})
}

package sim

import (
	"errors"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked/internal/model/live"
)

// cluster is what the API server stores, and the machines behind it.
type cluster struct {
	machines []*machine
	apps     []*app
	pods     []*pod
	budgets  []*budget
	// history holds every change, for caches to follow.
	history      [resources][]change
	version, ids int
	// ordered holds the machine that was meant by each address that a repair was asked for.
	ordered map[string]*machine

	// alert is the one that fires, if any does.
	alert      string
	alertSince moment
}

var (
	nodeResource = corev1.Resource("nodes")
	podResource  = corev1.Resource("pods")
	errModified  = errors.New("the object has been modified")
)

func (w *world) newID(prefix string) string {
	w.ids++
	return prefix + strconv.Itoa(w.ids)
}

func (w *world) newVersion() string {
	w.version++
	return strconv.Itoa(w.version)
}

// setNode stores a Node, or deletes it for nil. by is nil unless cked does it.
func (w *world) setNode(m *machine, node *corev1.Node, by *task) {
	before, wasReady, version := m.node, m.ready(), w.newVersion()
	if m.node = node; node != nil {
		node.ResourceVersion = version
	}
	if before == nil || node == nil || before.Status.NodeInfo.SystemUUID != m.serial {
		m.changed, m.registered = w.now, w.now
	} else if wasReady != m.ready() {
		m.changed = w.now
	}
	edit := editOf(before, node)
	w.logEdit(m, edit, by)
	w.check.nodeChanged(m, before, edit, by)
	w.publish(nodes, change{apply: func(v *live.View, f live.Focus) live.Urgency {
		replaced := put(v.Nodes, live.Key{Name: m.name}, node, version)
		return live.NodeUrgency(f, replaced, node)
	}})
	w.controllers.stir()
}

// stillAt is the precondition that the Node is this version of this object.
func (m *machine) stillAt(meant *corev1.Node) error {
	switch {
	case m.node == nil:
		return apierrors.NewNotFound(nodeResource, m.name)
	case m.node.UID != meant.UID || m.node.ResourceVersion != meant.ResourceVersion:
		return apierrors.NewConflict(nodeResource, m.name, errModified)
	}
	return nil
}

func (w *world) pod(name string) (*pod, error) {
	for _, p := range w.pods {
		if p.name == name {
			return p, nil
		}
	}
	return nil, apierrors.NewNotFound(podResource, name)
}

// savePod stores a pod that has changed.
func (w *world) savePod(p *pod) {
	before := p.trimmed
	p.changed, p.object = w.now, p.render(w.start, w.newVersion())
	p.trimmed = live.PodOf(p.object)
	w.check.replicas.recountReplicas(p.app)
	w.publishPod(before, p.trimmed, p.object.ResourceVersion)
}

func (w *world) removePod(p *pod) {
	w.logf(everything, "pod %s is gone", p.name)
	w.pods = slices.DeleteFunc(w.pods, func(other *pod) bool { return other == p })
	w.check.replicas.recountReplicas(p.app)
	w.publishPod(p.trimmed, nil, w.newVersion())
}

// terminate starts a graceful delete.
func (w *world) terminate(p *pod) {
	switch {
	case p.node == nil || p.phase == corev1.PodSucceeded:
		w.removePod(p)
	case p.deleted == 0:
		p.deleted = w.now
		w.savePod(p)
	}
}

// evict follows the API server: the budget pays before the UID is compared.
func (w *world) evict(meant *corev1.Pod, by *task) error {
	p, err := w.pod(meant.Name)
	if err != nil {
		return err
	}
	if p.phase == corev1.PodRunning && p.deleted == 0 {
		if err := w.charge(p); err != nil {
			w.logf(operators, "%s: the eviction of %s is refused", by.name, p.name)
			return err
		}
	}
	return w.sendAway(meant, true, by)
}

func (w *world) charge(p *pod) error {
	b := p.app.budget
	if b == nil || !p.ready && b.status.CurrentHealthy >= b.status.DesiredHealthy && b.status.DesiredHealthy > 0 {
		return nil
	}
	if b.status.DisruptionsAllowed == 0 {
		err := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
		err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause}}
		return err
	}
	b.status.DisruptionsAllowed--
	b.status.DisruptedPods[p.name] = metav1.NewTime(w.time())
	w.saveBudget(b)
	return nil
}

// sendAway deletes the pod with this UID on cked's behalf.
func (w *world) sendAway(meant *corev1.Pod, evicted bool, by *task) error {
	p, err := w.pod(meant.Name)
	if err != nil {
		return err
	}
	if p.object.UID != meant.UID {
		return apierrors.NewConflict(podResource, p.name, errModified)
	}
	if p.deleted == 0 {
		verb := "delete"
		if evicted {
			verb = "evict"
		}
		w.logf(operators, "%s %s: %s %s", by.name, by.Node, verb, p.name)
		w.check.podSentAway(p, evicted, by)
	}
	w.terminate(p)
	return nil
}

func (w *world) patchPod(before, after *corev1.Pod, by *task) (*corev1.Pod, error) {
	p, err := w.pod(before.Name)
	if err != nil {
		return nil, err
	}
	if p.object.UID != before.UID || p.object.ResourceVersion != before.ResourceVersion {
		return nil, apierrors.NewConflict(podResource, p.name, errModified)
	}
	wasSurged, verb := p.surged(), "surge"
	p.labels, p.annotations, p.owners = after.Labels, after.Annotations, after.OwnerReferences
	if !p.surged() {
		verb = "restore"
	}
	w.check.replicas.podPatched(p, wasSurged, by)
	w.logf(operators, "%s %s: %s %s", by.name, by.Node, verb, p.name)
	w.savePod(p)
	return p.object, nil
}

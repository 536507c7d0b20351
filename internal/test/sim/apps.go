package sim

import (
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked/internal/model/live"
)

const namespace = "default"

// app is a set of like pods, and their controller.
type app struct {
	name     string
	kind     kind
	replicas int
	// generation counts the changes of its spec, the last of which was at edited.
	generation int64
	edited     moment
	deleted    bool
	// sets are its ReplicaSets, the newest last, and revisions counts all that it has had.
	sets      []*replicaSet
	revisions int
	// maxSurge is that of a Deployment's rolling update. With 0, one pod may be unavailable instead.
	maxSurge int
	minReady time.Duration
	// made counts its pods so far, which gives them their names.
	made int

	annotations map[string]string
	// budget is the one that selects its pods, or nil.
	budget *budget
	// pinned is the node that its pods name, if they do. They then tolerate every taint.
	pinned *machine
	// zone, if set, is the only one that its pods select.
	zone string
	// broken says that its new pods never get Ready, and cramped that no node takes them.
	broken, cramped, everCramped bool
}

// kind is what controls an app's pods.
type kind string

const (
	deployment  kind = "Deployment"
	loneSet     kind = "ReplicaSet"
	statefulSet kind = "StatefulSet"
	daemonSet   kind = "DaemonSet"
	job         kind = "Job"
	bare        kind = "bare"
)

// jobTime is how long a Job's pod runs.
const jobTime = time.Minute

// fixed reports whether an app's pods belong to their node.
func (a *app) fixed() bool { return a.kind == daemonSet }

func (a *app) replicated() bool {
	return a.kind == deployment || a.kind == loneSet || a.kind == statefulSet
}

// reference is how a controller's dependents point at it.
func reference(k kind, name string) []metav1.OwnerReference {
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: string(k), Name: name, UID: uidOf(k, name), Controller: new(true)}
	if k == job {
		owner.APIVersion = "batch/v1"
	}
	return []metav1.OwnerReference{owner}
}

func uidOf(k kind, name string) types.UID { return types.UID(string(k) + "-" + name) }

type pod struct {
	name string
	app  *app
	// set is the ReplicaSet that made it, if one did.
	set                 *replicaSet
	uid                 types.UID
	labels, annotations map[string]string
	owners              []metav1.OwnerReference
	// nominee is the node that the scheduler has chosen, and node the one it is bound to from bound on.
	nominee, node *machine
	bound         moment
	unschedulable bool
	phase         corev1.PodPhase
	ready         bool
	// baseline is the fewest available replicas that a cache may have shown at surgedAt.
	baseline int
	surgedAt moment
	// since is when it last became Ready or unschedulable, in whole seconds.
	since moment
	// deleted is when it started to terminate, or zero.
	deleted, changed moment

	object  *corev1.Pod
	trimmed *live.Pod
}

func (p *pod) running() bool { return p.deleted == 0 && p.phase != corev1.PodSucceeded }

func (p *pod) serving() bool { return p.running() && p.ready }

func (w *world) available(p *pod) bool { return p.serving() && w.now >= p.since+p.app.minReady }

// surged reports whether a pod's controller is its Deployment, and not a ReplicaSet.
func (p *pod) surged() bool { return len(p.owners) > 0 && p.owners[0].Kind == string(deployment) }

func (p *pod) tolerant() bool { return p.app.fixed() || p.app.pinned != nil }

func (w *world) countPods(fits func(*pod) bool) (n int) {
	for _, p := range w.pods {
		if fits(p) {
			n++
		}
	}
	return n
}

func (p *pod) render(start time.Time, version string) *corev1.Pod {
	o, since := &corev1.Pod{}, metav1.NewTime(start.Add(p.since))
	o.Namespace, o.Name, o.UID, o.ResourceVersion, o.Labels, o.Annotations = namespace, p.name, p.uid, version, p.labels, p.annotations
	o.Status.Phase, o.OwnerReferences = p.phase, p.owners
	if p.tolerant() {
		o.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	if p.app.zone != "" {
		o.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: p.app.zone}
	}
	if p.node != nil {
		o.Spec.NodeName, o.Status.StartTime = p.node.name, new(metav1.NewTime(start.Add(p.bound)))
	}
	if p.deleted != 0 {
		o.DeletionTimestamp = new(metav1.NewTime(start.Add(p.deleted + stopTime)))
	}
	if p.ready {
		o.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: since}}
	} else if p.unschedulable {
		o.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "no node is available", LastTransitionTime: since,
		}}
	}
	return o
}

// deploy starts an app with one available pod on each of some nodes.
func (w *world) deploy(a *app, nodes []*machine) {
	w.apps, a.replicas = append(w.apps, a), len(nodes)
	var set *replicaSet
	if a.kind == deployment || a.kind == loneSet {
		set = a.newSet(a.replicas)
		w.saveSet(set)
	}
	w.editApp(a)
	for _, m := range nodes {
		p := w.newPod(a, set, m)
		p.phase, p.ready, p.since = corev1.PodRunning, true, longAgo
		w.savePod(p)
	}
}

// newPod adds a pod, which is bound at once if m is given. The caller saves it.
func (w *world) newPod(a *app, set *replicaSet, m *machine) *pod {
	p := &pod{
		app: a, set: set, uid: types.UID(w.newID("pod-")), node: m, bound: w.now, phase: corev1.PodPending,
		labels: map[string]string{"app": a.name}, annotations: a.annotations,
	}
	if set != nil {
		p.owners = reference(loneSet, set.name)
	} else if a.kind != bare {
		p.owners = reference(a.kind, a.name)
	}
	if a.kind == deployment {
		p.labels[appsv1.DefaultDeploymentUniqueLabelKey] = set.hash
	}
	if a.made++; a.kind == statefulSet {
		// It takes the lowest ordinal that is free.
		a.made = 0
	}
	for {
		p.name = a.name + "-" + strconv.Itoa(a.made)
		if !slices.ContainsFunc(w.pods, func(other *pod) bool { return other.name == p.name }) {
			break
		}
		a.made++
	}
	w.pods = append(w.pods, p)
	return p
}

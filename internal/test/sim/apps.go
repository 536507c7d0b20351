package sim

import (
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cked/cked/internal/model/live"
)

const (
	namespace = "default"
	hash      = "5d8f"
)

// app is a set of like pods, and their controller.
type app struct {
	name     string
	kind     kind
	replicas int
	// made counts its pods so far, which gives them their names.
	made int

	annotations map[string]string
	// budget is the one that selects its pods, or nil.
	budget *budget
	// pinned is the node that its pods name, if they do. They then tolerate every taint.
	pinned *machine
	// broken says that its new pods never get Ready.
	broken bool
}

// kind is what controls an app's pods.
type kind string

const (
	deployment  kind = "ReplicaSet"
	statefulSet kind = "StatefulSet"
	daemonSet   kind = "DaemonSet"
	job         kind = "Job"
	bare        kind = "bare"
)

// jobTime is how long a Job's pod runs.
const jobTime = time.Minute

// fixed reports whether an app's pods belong to their node.
func (a *app) fixed() bool { return a.kind == daemonSet }

type pod struct {
	name                string
	app                 *app
	uid                 types.UID
	labels, annotations map[string]string
	owned               bool
	// nominee is the node that the scheduler has chosen, and node the one it is bound to from bound on.
	nominee, node *machine
	bound         moment
	unschedulable bool
	phase         corev1.PodPhase
	ready         bool
	// deleted is when it started to terminate, or zero.
	deleted, changed moment

	object  *corev1.Pod
	trimmed *live.Pod
}

func (p *pod) running() bool { return p.deleted == 0 && p.phase != corev1.PodSucceeded }

// selected reports whether a pod has the labels that its controller selects.
func (p *pod) selected() bool { return p.app.kind != deployment || p.labels[live.HashLabel] == hash }

func (p *pod) tolerant() bool { return p.app.fixed() || p.app.pinned != nil }

func (p *pod) render(start time.Time, version string) *corev1.Pod {
	a, o := p.app, &corev1.Pod{}
	o.Namespace, o.Name, o.UID, o.ResourceVersion, o.Labels, o.Annotations = namespace, p.name, p.uid, version, p.labels, p.annotations
	o.Status.Phase = p.phase
	if p.owned {
		owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: string(a.kind), Name: a.name, UID: types.UID(a.name), Controller: new(true)}
		if a.kind == job {
			owner.APIVersion = "batch/v1"
		}
		o.OwnerReferences = []metav1.OwnerReference{owner}
	}
	if p.tolerant() {
		o.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	if p.node != nil {
		o.Spec.NodeName, o.Status.StartTime = p.node.name, new(metav1.NewTime(start.Add(p.bound)))
	}
	if p.deleted != 0 {
		o.DeletionTimestamp = new(metav1.NewTime(start.Add(p.deleted + stopTime)))
	}
	if p.ready {
		o.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	} else if p.unschedulable {
		o.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no node is available"}}
	}
	return o
}

// deploy starts an app with one Ready pod on each of some nodes.
func (w *world) deploy(a *app, nodes []*machine) {
	w.apps, a.replicas = append(w.apps, a), len(nodes)
	for _, m := range nodes {
		p := w.newPod(a, m)
		p.phase, p.ready = corev1.PodRunning, !a.broken
		w.savePod(p)
	}
	if a.kind == deployment {
		w.publishDeployment(a)
	}
}

func (w *world) publishDeployment(a *app) {
	key := live.Key{Namespace: namespace, Name: a.name}
	var d *live.Deployment
	var rs *live.ReplicaSet
	if a.replicas > 0 {
		d = &live.Deployment{Workload: live.Workload{Key: key, Kind: "Deployment", UID: types.UID("deployment-" + a.name), Replicas: a.replicas}, Observed: true, MaxSurge: 1}
		rs = &live.ReplicaSet{
			Workload: live.Workload{Key: key, Kind: "ReplicaSet", UID: types.UID(a.name), Replicas: a.replicas}, Owner: live.Owner{Name: a.name, UID: d.UID},
			Selector: labels.SelectorFromValidatedSet(labels.Set{"app": a.name, live.HashLabel: hash}),
		}
	}
	w.publish(workloads, change{apply: func(v *live.View, f live.Focus) live.Urgency {
		oldDeployment, oldSet := put(v.Deployments, key, d, ""), put(v.ReplicaSets, key, rs, "")
		return max(live.ObjectUrgency(f, oldDeployment, d), live.ObjectUrgency(f, oldSet, rs))
	}})
	w.stir()
}

// newPod adds a pod, which is bound at once if m is given. The caller saves it.
func (w *world) newPod(a *app, m *machine) *pod {
	p := &pod{
		app: a, uid: types.UID(w.newID("pod-")), node: m, bound: w.now, phase: corev1.PodPending,
		labels: map[string]string{"app": a.name}, annotations: a.annotations, owned: a.kind != bare,
	}
	if a.kind == deployment {
		p.labels[live.HashLabel] = hash
	}
	if a.made++; a.kind == statefulSet {
		// It takes the name of the pod that it replaces.
		a.made = 1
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

// budget is a PodDisruptionBudget that selects one app, and has its name.
type budget struct {
	app            *app
	maxUnavailable int
	status         policyv1.PodDisruptionBudgetStatus
	// spec is all of it but the status, as a cache holds it.
	spec *live.Budget
}

func (w *world) protect(a *app, maxUnavailable int) {
	b := &budget{app: a, maxUnavailable: maxUnavailable}
	b.status.DisruptedPods = map[string]metav1.Time{}
	b.spec = live.BudgetOf(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: a.name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:       &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.name}},
			MaxUnavailable: new(intstr.FromInt(maxUnavailable)),
		},
	})
	a.budget, w.budgets = b, append(w.budgets, b)
	w.recount()
}

func (w *world) saveBudget(b *budget) {
	seen, s := *b.spec, b.status
	seen.Version, seen.Disrupted = live.VersionOf(w.newVersion()), maps.Clone(s.DisruptedPods)
	seen.Allowed, seen.Healthy, seen.Required, seen.Expected = int(s.DisruptionsAllowed), int(s.CurrentHealthy), int(s.DesiredHealthy), int(s.ExpectedPods)
	w.publish(budgets, change{apply: func(v *live.View, f live.Focus) live.Urgency {
		replaced := put(v.Budgets, seen.Key, &seen, "")
		return live.BudgetUrgency(f, replaced, &seen)
	}})
	w.stir()
}

package sim

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cked/cked/internal/model/live"
)

func metaOf(k kind, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: uidOf(k, name)}
}

// editApp stores a change of an app's spec.
func (w *world) editApp(a *app) {
	a.generation, a.edited = a.generation+1, w.now
	w.check.replicas.recountReplicas(a)
	meta, replicas, minReady := metaOf(a.kind, a.name), new(int32(a.replicas)), int32(a.minReady.Seconds())
	meta.Generation = a.generation
	switch a.kind {
	case deployment:
		d := &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: replicas, MinReadySeconds: minReady}}
		d.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{
			MaxSurge: new(intstr.FromInt(a.maxSurge)), MaxUnavailable: new(intstr.FromInt(1 - a.maxSurge)),
		}}
		d.Status.ObservedGeneration = a.generation
		publishWorkload(w, func(v *live.View) *live.Table[live.Deployment] { return v.Deployments }, a.name, live.DeploymentOf(d), a.deleted)
	case statefulSet:
		s := &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: replicas, MinReadySeconds: minReady, PodManagementPolicy: appsv1.OrderedReadyPodManagement}}
		publishWorkload(w, func(v *live.View) *live.Table[live.Workload] { return v.StatefulSets }, a.name, live.StatefulSetOf(s), a.deleted)
	case daemonSet:
		ds := &appsv1.DaemonSet{ObjectMeta: meta}
		ds.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		publishWorkload(w, func(v *live.View) *live.Table[live.DaemonSet] { return v.DaemonSets }, a.name, live.DaemonSetOf(ds), a.deleted)
	case loneSet, job, bare:
	}
	w.controllers.stir()
}

// deleteApp leaves an app's pods to the garbage collector.
func (w *world) deleteApp(a *app) {
	a.deleted, a.replicas = true, 0
	w.editApp(a)
	for _, set := range a.sets {
		set.deleted = w.now
		w.saveSet(set)
	}
	a.sets = nil
}

func (w *world) saveSet(set *replicaSet) {
	a := set.app
	rs := &appsv1.ReplicaSet{ObjectMeta: metaOf(loneSet, set.name), Spec: appsv1.ReplicaSetSpec{
		Replicas: new(int32(set.replicas)), MinReadySeconds: int32(a.minReady.Seconds()),
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.name}},
	}}
	if a.kind == deployment {
		rs.OwnerReferences, rs.Spec.Selector.MatchLabels[appsv1.DefaultDeploymentUniqueLabelKey] = reference(deployment, a.name), set.hash
	}
	publishWorkload(w, func(v *live.View) *live.Table[live.ReplicaSet] { return v.ReplicaSets }, set.name, live.ReplicaSetOf(rs), set.deleted != 0)
}

func publishWorkload[T any](w *world, table func(*live.View) *live.Table[T], name string, item *T, deleted bool) {
	if deleted {
		item = nil
	}
	w.publish(workloads, change{apply: func(v *live.View, f live.Focus) live.Urgency {
		replaced := put(table(v), live.Key{Namespace: namespace, Name: name}, item, "")
		return live.ObjectUrgency(f, replaced, item)
	}})
	w.controllers.stir()
}

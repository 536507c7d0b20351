package large

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const nameLabel = "app.kubernetes.io/name"

// An app is a Deployment or a DaemonSet.
type app struct {
	number          int
	namespace, name string
	// hash is empty for a DaemonSet.
	hash     string
	replicas int32
}

func (c Cluster) app(i int) app {
	name := fmt.Sprint("app-", i)
	return app{i, fmt.Sprint("team-", i/appsPerNamespace), name, digest(name)[:10], int32(c.Nodes * replicasPerNode / c.Apps())}
}

// appOn deals replicas out to the nodes in turn.
func (c Cluster) appOn(node, i int) app { return c.app((node*replicasPerNode + i) % c.Apps()) }

func daemon(i int) app {
	return app{number: i, namespace: metav1.NamespaceSystem, name: fmt.Sprint("agent-", i)}
}

func (a app) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{nameLabel: a.name}}
}

// owner returns the controller of the app's pods.
func (a app) owner() metav1.OwnerReference {
	if a.hash == "" {
		return controller("DaemonSet", a.name)
	}
	return controller("ReplicaSet", a.name+"-"+a.hash)
}

func controller(kind, name string) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "apps/v1", Kind: kind, Name: name, UID: uid(kind + name), Controller: new(true), BlockOwnerDeletion: new(true)}
}

func (a app) namespaceObject() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: meta("Namespace", "", a.namespace)}
}

func (a app) deployment() *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: meta("Deployment", a.namespace, a.name),
		Spec: appsv1.DeploymentSpec{
			Replicas: &a.replicas, Selector: a.selector(), Template: a.template(),
			Strategy: appsv1.DeploymentStrategy{
				Type:          appsv1.RollingUpdateDeploymentStrategyType,
				RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("25%"))},
			},
		},
	}
}

func (a app) replicaSet() *appsv1.ReplicaSet {
	rs := &appsv1.ReplicaSet{
		ObjectMeta: meta("ReplicaSet", a.namespace, a.owner().Name),
		Spec:       appsv1.ReplicaSetSpec{Replicas: &a.replicas, Selector: a.selector(), Template: a.template()},
	}
	rs.OwnerReferences = []metav1.OwnerReference{controller("Deployment", a.name)}
	rs.Spec.Selector.MatchLabels[appsv1.DefaultDeploymentUniqueLabelKey] = a.hash
	return rs
}

// budget has yet to count one pod as healthy, so that even with no room it is one that may open.
func (a app) budget(room int) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: meta("PodDisruptionBudget", a.namespace, a.name),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: a.selector(), MaxUnavailable: new(intstr.FromInt(room + 1))},
		Status: policyv1.PodDisruptionBudgetStatus{
			ObservedGeneration: 1, DisruptionsAllowed: int32(room),
			ExpectedPods: a.replicas, CurrentHealthy: a.replicas - 1, DesiredHealthy: a.replicas - 1 - int32(room),
		},
	}
}

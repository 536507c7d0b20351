package testcluster

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// AppLabel ties an application's pods to its Deployment and PDB. Its value is their name.
const AppLabel = "app"

// Selector selects an application's pods.
func Selector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{AppLabel: app}}
}

// PodTemplate is the smallest pod of an application, for building other kinds of workload.
func PodTemplate(app string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{AppLabel: app}, Annotations: map[string]string{}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "simulated"}}},
	}
}

// Deployment creates an application whose pods prefer to spread evenly by hostname. See WaitReady.
func (c *Cluster) Deployment(ctx context.Context, app string, replicas int, mutate ...func(*appsv1.Deployment)) error {
	d := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: app, Namespace: c.Namespace},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Selector: Selector(app), Template: PodTemplate(app)},
	}
	d.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: Selector(app),
	}}
	apply(d, mutate)
	_, err := c.system.AppsV1().Deployments(d.Namespace).Create(ctx, d, metav1.CreateOptions{})
	return err
}

// Preferring draws a Deployment's pods to the nodes with a label, for as long as those take pods.
func Preferring(label, value string) func(*appsv1.Deployment) {
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: label, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}}
	return func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: term}},
		}}
	}
}

// Pod creates a pod with no controller, bound to node. Its application is its name.
func (c *Cluster) Pod(ctx context.Context, name, node string, mutate ...func(*corev1.Pod)) error {
	template := PodTemplate(name)
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.Namespace, pod.Spec.NodeName = name, c.Namespace, node
	apply(pod, mutate)
	_, err := c.system.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	return err
}

// PDB creates a PodDisruptionBudget for an application, and returns once it has a status.
func (c *Cluster) PDB(ctx context.Context, app string, mutate ...func(*policyv1.PodDisruptionBudget)) error {
	pdb := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: app, Namespace: c.Namespace},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: Selector(app)},
	}
	apply(pdb, mutate)
	pdbs := c.system.PolicyV1().PodDisruptionBudgets(pdb.Namespace)
	if _, err := pdbs.Create(ctx, pdb, metav1.CreateOptions{}); err != nil {
		return err
	}
	return Poll(ctx, "PDB "+pdb.Name+" to have a status", func() error {
		seen, err := pdbs.Get(ctx, pdb.Name, metav1.GetOptions{})
		if err == nil && len(seen.Status.Conditions) == 0 {
			return fmt.Errorf("its status is %+v", seen.Status)
		}
		return err
	})
}

// MaxUnavailable sets that field of a PDB to a count or a percentage.
func MaxUnavailable(value string) func(*policyv1.PodDisruptionBudget) {
	return func(pdb *policyv1.PodDisruptionBudget) { pdb.Spec.MaxUnavailable = new(intstr.Parse(value)) }
}

// MinAvailable sets that field of a PDB to a count or a percentage.
func MinAvailable(value string) func(*policyv1.PodDisruptionBudget) {
	return func(pdb *policyv1.PodDisruptionBudget) { pdb.Spec.MinAvailable = new(intstr.Parse(value)) }
}

// Pods returns an application's pods in the cluster's Namespace, by name.
func (c *Cluster) Pods(ctx context.Context, app string) ([]corev1.Pod, error) {
	list, err := c.system.CoreV1().Pods(c.Namespace).List(ctx, metav1.ListOptions{LabelSelector: AppLabel + "=" + app})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// WaitReady returns once exactly want of an application's pods are Ready, and the PDB of its name, if any, has counted them.
func (c *Cluster) WaitReady(ctx context.Context, app string, want int) error {
	return Poll(ctx, fmt.Sprintf("%d Ready pods of %s", want, app), func() error {
		pods, err := c.Pods(ctx, app)
		if err != nil {
			return err
		}
		ready := 0
		for i := range pods {
			if IsReady(&pods[i]) {
				ready++
			}
		}
		if ready != want {
			return fmt.Errorf("%d of %d are Ready", ready, len(pods))
		}
		pdb, err := c.system.PolicyV1().PodDisruptionBudgets(c.Namespace).Get(ctx, app, metav1.GetOptions{})
		if err == nil && int(pdb.Status.CurrentHealthy) != want {
			return fmt.Errorf("its PDB counts %d", pdb.Status.CurrentHealthy)
		}
		return ignoreNotFound(err)
	})
}

// IsReady reports whether a pod is Ready and not terminating.
func IsReady(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && hasReadyCondition(pod) }

func apply[T any](object *T, mutate []func(*T)) {
	for _, f := range mutate {
		f(object)
	}
}

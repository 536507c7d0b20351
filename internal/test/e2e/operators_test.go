package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/test/testcluster"
)

func deletePDB(w *world, name string) error {
	return w.Client.PolicyV1().PodDisruptionBudgets(w.Namespace).Delete(w.ctx, name, metav1.DeleteOptions{})
}

func selecting(key, value string) func(*policyv1.PodDisruptionBudget) {
	return func(pdb *policyv1.PodDisruptionBudget) { pdb.Spec.Selector.MatchLabels = map[string]string{key: value} }
}

// KubeVirt keeps a VM's budget closed, and starts a live migration when the eviction is requested.
func TestAnOperatorThatWaitsForAnEvictionRequestGetsOne(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	launcher := func(p *corev1.Pod) {
		controlledBy("kubevirt.io/v1", "VirtualMachineInstance")(p)
		p.Labels[testcluster.AppLabel], p.Spec.RestartPolicy = "vm", corev1.RestartPolicyNever
	}
	w.must(w.Pod(w.ctx, "source", "n1", launcher))
	w.must(w.PDB(w.ctx, "vm", testcluster.MinAvailable("2")))
	w.must(w.WaitReady(w.ctx, "vm", 1))
	var asked atomic.Bool
	w.must(w.Webhook(w.ctx, func(r *admissionv1.AdmissionRequest) error {
		asked.Store(asked.Load() || !*r.DryRun)
		return nil
	}))
	control(w, func(ctx context.Context) error {
		if !asked.Load() {
			return nil
		}
		if err := errors.Join(w.Pod(ctx, "target", "n2", launcher), w.WaitReady(ctx, "vm", 2)); err != nil {
			return err
		}
		asked.Store(false)
		return w.SetFate(ctx, "source", testcluster.Succeeded)
	})
	report := watchReady(w)
	w.serve()
	w.try("plan", "n1")
	equal(w, "asked by the plan", asked.Load(), false)

	w.add("n1")

	w.awaitDone("n1", cked.Removed)
	equal(w, "evicted", w.evicted(), nil)
	equal(w, "fewest Ready", report().Fewest["vm"], 1)
}

// Longhorn deletes the budget of a node's instance manager once the pods that use its volumes have left.
func TestABudgetThatGoesOnceItsClientsHaveLeftDoesNotHoldThem(t *testing.T) {
	w := newWorld(t, "n1")
	w.app("client", 3)
	w.must(w.Pod(w.ctx, "manager", "n1", controlledBy("longhorn.io/v1beta2", "InstanceManager")))
	w.must(w.PDB(w.ctx, "manager", testcluster.MinAvailable("1")))
	w.must(w.WaitReady(w.ctx, "manager", 1))
	w.addNodes("n2")
	control(w, func(ctx context.Context) error {
		clients, err := w.Pods(ctx, "client")
		if err != nil || slices.ContainsFunc(clients, func(p corev1.Pod) bool { return p.Spec.NodeName == "n1" }) {
			return err
		}
		return deletePDB(w, "manager")
	})
	startSlowly(w)
	report := watchReady(w)
	w.serve()

	w.add("n1")

	w.awaitDone("n1", cked.Removed)
	equal(w, "evicted", w.evicted(), []string{"client", "client", "client", "manager"})
	equal(w, "fewest Ready", report().Fewest["client"], 2)
}

// Rook has one budget for all OSDs. Once one is down, it swaps that for a closed budget on each other
// host, so that the rest of that host's OSDs may go. They start again only when their host is back.
func TestBudgetsThatChangeMidDrainLetPinnedPodsThroughAReboot(t *testing.T) {
	hosts := []string{"n1", "n2"}
	w := newWorld(t, hosts...)
	for i := range 4 {
		host := hosts[i/2]
		w.app(fmt.Sprint("osd", i), 1, pinnedTo(host), func(d *appsv1.Deployment) {
			d.Spec.Template.Labels["role"], d.Spec.Template.Labels["host"] = "osd", host
		})
	}
	ensure := func(name string, mutate ...func(*policyv1.PodDisruptionBudget)) error {
		if err := w.PDB(w.ctx, name, mutate...); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return nil
	}
	rook := func(ctx context.Context) error {
		osds, err := w.Client.CoreV1().Pods(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "role=osd"})
		if err != nil {
			return err
		}
		up := map[string]int{}
		for _, pod := range osds.Items {
			if testcluster.IsReady(&pod) {
				up[pod.Labels["host"]]++
			}
		}
		for i, host := range hosts {
			if other := hosts[1-i]; up[host] < 2 {
				return errors.Join(ensure(other, testcluster.MaxUnavailable("0"), selecting("host", other)), deletePDB(w, "osds"))
			}
		}
		return errors.Join(ensure("osds", testcluster.MaxUnavailable("1"), selecting("role", "osd")), deletePDB(w, "n1"), deletePDB(w, "n2"))
	}
	w.must(ensure("osds", testcluster.MaxUnavailable("1"), selecting("role", "osd")))
	control(w, rook)
	command := rebootsBy(w, "")
	w.serve()

	w.reboot(hosts...)

	command.awaitCalls(w.address("n1"))
	equal(w, "OSDs up", slices.Concat(readyOn(w, "osd0"), readyOn(w, "osd1"), readyOn(w, "osd2"), readyOn(w, "osd3")), []string{"n2", "n2"})
	w.must(w.Reboot(w.ctx, "n1"))
	command.awaitCalls(w.address("n1"), w.address("n2"))
	equal(w, "OSDs up", slices.Concat(readyOn(w, "osd0"), readyOn(w, "osd1"), readyOn(w, "osd2"), readyOn(w, "osd3")), []string{"n1", "n1"})
	w.must(w.Reboot(w.ctx, "n2"))
	awaitItems(w, cked.Reboots)
	w.never("patch", "pods")
}

// CloudNativePG keeps its primary's budget closed, and switches over when it sees the cordon.
func TestAPrimaryThatSwitchesOverOnTheCordonIsEvictedAfterwards(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	for name, node := range map[string]string{"first": "n1", "second": "n2"} {
		w.must(w.Pod(w.ctx, name, node, controlledBy("postgresql.cnpg.io/v1", "Cluster")))
		w.must(w.WaitReady(w.ctx, name, 1))
	}
	const primary, replica = `{"metadata":{"labels":{"role":"primary"}}}`, `{"metadata":{"labels":{"role":"replica"}}}`
	w.must(patchPod(w, "first", primary))
	w.must(w.PDB(w.ctx, "primary", testcluster.MinAvailable("1"), selecting("role", "primary")))
	control(w, func(ctx context.Context) error {
		node, err := w.Client.CoreV1().Nodes().Get(ctx, "n1", metav1.GetOptions{})
		if err != nil || !node.Spec.Unschedulable {
			return err
		}
		return errors.Join(patchPod(w, "first", replica), patchPod(w, "second", primary))
	})
	w.serve()

	w.add("n1")

	w.awaitDone("n1", cked.Removed)
	equal(w, "evicted", w.evicted(), []string{"first"})
	equal(w, "the role of the second", replicaOn(w, "second", "n2").Labels["role"], "primary")
}

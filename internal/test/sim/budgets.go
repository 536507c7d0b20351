package sim

import (
	"maps"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/cked/cked/internal/model/live"
)

// budget is a PodDisruptionBudget that selects one app, and has its name.
type budget struct {
	app            *app
	maxUnavailable int
	status         policyv1.PodDisruptionBudgetStatus
	// closedSince is the last transition of its condition DisruptionAllowed, while that is false.
	closedSince time.Time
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
	w.controllers.recount()
}

func (w *world) saveBudget(b *budget) {
	seen, s := *b.spec, b.status
	if s.DisruptionsAllowed > 0 {
		b.closedSince = time.Time{}
	} else if b.closedSince.IsZero() {
		b.closedSince = w.time().Truncate(time.Second)
	}
	seen.ClosedSince = b.closedSince
	seen.Version, seen.Disrupted = live.VersionOf(w.newVersion()), maps.Clone(s.DisruptedPods)
	seen.Allowed, seen.Healthy, seen.Required, seen.Expected = int(s.DisruptionsAllowed), int(s.CurrentHealthy), int(s.DesiredHealthy), int(s.ExpectedPods)
	w.publish(budgets, change{apply: func(v *live.View, f live.Focus) live.Urgency {
		replaced := put(v.Budgets, seen.Key, &seen, "")
		return live.BudgetUrgency(f, replaced, &seen)
	}})
	w.controllers.stir()
}

// recount is the controller of PodDisruptionBudgets.
func (ctl *controllers) recount() {
	for _, b := range ctl.budgets {
		s, disrupted := &b.status, len(b.status.DisruptedPods)
		maps.DeleteFunc(s.DisruptedPods, func(name string, at metav1.Time) bool {
			return ctl.time().Sub(at.Time) >= disruptionAge || !slices.ContainsFunc(ctl.pods, func(p *pod) bool { return p.name == name && p.deleted == 0 })
		})
		if len(s.DisruptedPods) > 0 {
			ctl.after(disruptionAge, ctl.stir)
		}
		var healthy int32
		for _, p := range ctl.pods {
			if p.app == b.app && p.ready && p.deleted == 0 && s.DisruptedPods[p.name].Time.IsZero() {
				healthy++
			}
		}
		expected := int32(b.app.replicas)
		desired := max(expected-int32(b.maxUnavailable), 0)
		allowed := max(healthy-desired, 0)
		if expected == 0 {
			allowed = 0
		}
		if healthy != s.CurrentHealthy || expected != s.ExpectedPods || allowed != s.DisruptionsAllowed || disrupted != len(s.DisruptedPods) {
			s.CurrentHealthy, s.ExpectedPods, s.DesiredHealthy, s.DisruptionsAllowed = healthy, expected, desired, allowed
			ctl.saveBudget(b)
		}
	}
}

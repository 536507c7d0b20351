package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/marks"
	"github.com/cked/cked/server/strategy/round"
)

// foreignWork is a node that another tool has taken out.
type foreignWork struct {
	node string
	// sign says how that is known.
	sign string
}

// foreignWorkOn returns the sign that another tool is working on a Node which no entry has taken out.
func foreignWorkOn(r *round.Round, node *corev1.Node) string {
	sign := marks.OtherTool(node, r.State.ID)
	if sign == "" || r.Retirement(node) != nil || r.Owner(node.Name) != nil && r.Owner(node.Name).Attempt != nil {
		return ""
	}
	return sign
}

// foreignWorkBeside returns what counts toward max_concurrent for an entry. A node that is leaving
// for good does not wait for the tool that is working on it.
func (c *Controller) foreignWorkBeside(e *round.Entry) []foreignWork {
	all := c.census().foreign
	if e.Policy.Returns || len(all) == 0 {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(w foreignWork) bool { return w.node == e.Node })
}

// OtherControlPlanesIn keeps a control-plane node in service while another tool, or a person, has one out.
func OtherControlPlanesIn(c *Controller, e *round.Entry) round.Outcome {
	if c.Down(e) || !c.IsControlPlane(e.Live) {
		return round.Proceed()
	}
	for _, node := range c.View.AllNodes() {
		if node == e.Live || !c.IsControlPlane(node) || c.Retirement(node) != nil {
			continue
		}
		if sign := foreignWorkOn(c.Round, node); sign != "" {
			return round.Wait(cked.ReasonControlPlane, node.Name, "another tool is working on this control-plane node, which has %s; it waits until that is gone", sign)
		}
		if owner := c.Owner(node.Name); node.Spec.Unschedulable && (owner == nil || owner.Attempt == nil) && !e.Allows(cked.ReasonControlPlane) && !c.cordonIsDeclared(node) {
			return round.Stuck(cked.ReasonControlPlane, node.Name,
				"this control-plane node is cordoned, so someone may be working on it; uncordon it, or declare the cordon in cluster.yml%s", e.Waiver(cked.ReasonControlPlane))
		}
	}
	return round.Proceed()
}

func (c *Controller) cordonIsDeclared(node *corev1.Node) bool {
	declared := live.Editable(node)
	declared.Spec.Unschedulable = false
	c.KeepDeclaredCordon(node)(declared)
	return declared.Spec.Unschedulable
}

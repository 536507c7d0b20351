// Package declare works out the labels, annotations, taints and cordon that cluster.yml asks of a Node.
package declare

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

// AddedAnnotation lists the declared keys that cked added to a Node. Only those are ever taken away.
const AddedAnnotation = "cked/declared"

// rolePrefix starts the labels that are never taken away: too much selects on them.
const rolePrefix = "node-role.kubernetes.io/"

type added struct {
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	Taints      []string `json:"taints,omitempty"`
}

// on returns those of the keys that a Node has, with their values.
func (a added) on(node *corev1.Node) cked.Attributes {
	has := cked.Attributes{Labels: maps.Clone(node.Labels), Annotations: maps.Clone(node.Annotations)}
	maps.DeleteFunc(has.Labels, func(key, _ string) bool { return !slices.Contains(a.Labels, key) })
	maps.DeleteFunc(has.Annotations, func(key, _ string) bool { return !slices.Contains(a.Annotations, key) })
	for _, t := range node.Spec.Taints {
		if slices.Contains(a.Taints, identity(t)) {
			has.Taints = append(has.Taints, cked.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
		}
	}
	return has
}

// Declaration is what a cluster declares for all of its nodes.
type Declaration struct {
	cluster   *cked.Cluster
	selectors []labels.Selector
}

// New prepares a valid cluster.
func New(c *cked.Cluster) *Declaration {
	d := &Declaration{cluster: c}
	for _, rule := range c.NodeRules {
		selector, err := labels.Parse(rule.Selector)
		if err != nil {
			selector = labels.Nothing()
		}
		d.selectors = append(d.selectors, selector)
	}
	return d
}

// Subject is what bears on one Node, besides the cluster's rules.
type Subject struct {
	// Listed is its own item in the node list, if it has one. It outranks the rules.
	Listed *cked.Node
	// Provided is what the provider reports. The rules outrank it.
	Provided cked.Attributes
	// Leaving says that an entry has the Node, and so outranks unschedulable: false.
	Leaving bool
	// Keep says that nothing is taken away for no longer being declared.
	Keep bool
	// Withheld are NoExecute taints that must not be applied now. NoSchedule ones stand in for them.
	Withheld []corev1.Taint
}

// Apply makes a Node from live.Editable as declared.
func (d *Declaration) Apply(node *corev1.Node, s Subject) {
	var ours added
	// A damaged note claims nothing, so nothing is taken away on its word.
	if json.Unmarshal([]byte(node.Annotations[AddedAnnotation]), &ours) != nil {
		ours = added{}
	}
	want := d.wanted(node, s, ours)
	ours.Labels = slices.DeleteFunc(ours.Labels, isRole)
	ours.Labels = slices.DeleteFunc(reconcile(node.Labels, want.Labels, ours.Labels), isRole)
	ours.Annotations = reconcile(node.Annotations, want.Annotations, ours.Annotations)
	want.Taints = append(want.Taints, standIns(node, want.Taints, s.Withheld, ours.Taints)...)
	ours.Taints = reconcileTaints(node, want.Taints, s.Withheld, ours.Taints)
	if u := want.Unschedulable; u != nil && (*u || !s.Leaving) {
		node.Spec.Unschedulable = *u
	}

	delete(node.Annotations, AddedAnnotation)
	if len(ours.Labels)+len(ours.Annotations)+len(ours.Taints) > 0 {
		// Lists of strings always marshal.
		note, _ := json.Marshal(ours)
		node.Annotations[AddedAnnotation] = string(note)
	}
}

func isRole(key string) bool { return strings.HasPrefix(key, rolePrefix) }

// wanted lays the sources over each other. In its taints, a later one outranks an earlier one.
func (d *Declaration) wanted(node *corev1.Node, s Subject, ours added) cked.Attributes {
	want := cked.Attributes{Labels: map[string]string{}, Annotations: map[string]string{}}
	lay := func(a cked.Attributes) {
		maps.Copy(want.Labels, a.Labels)
		maps.Copy(want.Annotations, a.Annotations)
		want.Taints = append(want.Taints, a.Taints...)
		if a.Unschedulable != nil {
			want.Unschedulable = a.Unschedulable
		}
	}
	var role, own cked.Attributes
	if s.Listed != nil {
		role, own = d.role(node, s.Listed), s.Listed.Attributes
	}
	if s.Keep {
		lay(ours.on(node))
	}
	lay(s.Provided)
	lay(role)
	// Selectors see the labels as they would be without the rules that follow, so no rule can
	// switch itself on or off.
	var seen labels.Set
	if len(d.selectors) > 0 {
		seen = maps.Clone(node.Labels)
		maps.DeleteFunc(seen, func(key, _ string) bool { return slices.Contains(ours.Labels, key) })
	}
	for i, selector := range d.selectors {
		maps.Copy(seen, want.Labels)
		maps.Copy(seen, own.Labels)
		if selector.Matches(seen) {
			lay(d.cluster.NodeRules[i].Attributes)
		}
	}
	lay(own)
	return want
}

func (d *Declaration) role(node *corev1.Node, listed *cked.Node) (role cked.Attributes) {
	if !listed.ControlPlane {
		return role
	}
	// Installers differ on the label's value, and any will do.
	role.Labels = map[string]string{cked.ControlPlaneLabel: node.Labels[cked.ControlPlaneLabel]}
	if d.cluster.TaintControlPlane {
		taint := cked.Taint{Key: cked.ControlPlaneLabel, Effect: corev1.TaintEffectNoSchedule}
		if i := live.TaintIndex(node, taint.Key, taint.Effect); i >= 0 {
			taint.Value = node.Spec.Taints[i].Value
		}
		role.Taints = []cked.Taint{taint}
	}
	return role
}

// reconcile changes have, and returns the keys that cked has now added.
func reconcile(have, want map[string]string, ours []string) []string {
	ours = slices.DeleteFunc(ours, func(key string) bool {
		_, wanted := want[key]
		if !wanted {
			delete(have, key)
		}
		return !wanted
	})
	for key, value := range want {
		if _, ok := have[key]; !ok {
			ours = append(ours, key)
		}
		have[key] = value
	}
	slices.Sort(ours)
	return slices.Compact(ours)
}

func identity(t corev1.Taint) string { return t.Key + ":" + string(t.Effect) }

// lastWord returns the declared taint or removal that decides about t, or nil.
func lastWord(declared []cked.Taint, t corev1.Taint) *cked.Taint {
	for i, d := range slices.Backward(declared) {
		if d.Key == t.Key && (d.Effect == t.Effect || d.Effect == "") {
			return &declared[i]
		}
	}
	return nil
}

// standIns returns the NoSchedule taints that keep new pods off a Node while NoExecute ones are
// withheld. They outrank a declared removal, which is how a file changes a taint's effect.
func standIns(node *corev1.Node, declared []cked.Taint, withheld []corev1.Taint, ours []string) []cked.Taint {
	var taints []cked.Taint
	for _, t := range withheld {
		t.Effect = corev1.TaintEffectNoSchedule
		if word := lastWord(declared, t); word != nil && !word.Remove {
			continue
		}
		// Someone else's taint does the job, and keeps its value.
		if i := live.TaintIndex(node, t.Key, t.Effect); i >= 0 && !slices.Contains(ours, identity(t)) {
			t.Value = node.Spec.Taints[i].Value
		}
		taints = append(taints, cked.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
	}
	return taints
}

// reconcileTaints changes a Node's taints, and returns those that cked has now added.
func reconcileTaints(node *corev1.Node, declared []cked.Taint, withheld []corev1.Taint, ours []string) []string {
	var stillOurs []string
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		word, isOurs := lastWord(declared, t), slices.Contains(ours, identity(t))
		if word == nil {
			return isOurs
		}
		if isOurs && !word.Remove {
			stillOurs = append(stillOurs, identity(t))
		}
		return word.Remove
	})
	for i, d := range declared {
		t := corev1.Taint{Key: d.Key, Value: d.Value, Effect: d.Effect}
		if d.Remove || lastWord(declared, t) != &declared[i] || slices.Contains(withheld, t) {
			continue
		}
		if at := live.TaintIndex(node, t.Key, t.Effect); at >= 0 {
			node.Spec.Taints[at].Value = t.Value
		} else {
			node.Spec.Taints = append(node.Spec.Taints, t)
			stillOurs = append(stillOurs, identity(t))
		}
	}
	slices.Sort(stillOurs)
	return stillOurs
}

// Evicting returns the NoExecute taints that after has and before has not, with that value.
func Evicting(before, after *corev1.Node) []corev1.Taint {
	var fresh []corev1.Taint
	for _, t := range after.Spec.Taints {
		i := live.TaintIndex(before, t.Key, t.Effect)
		if t.Effect == corev1.TaintEffectNoExecute && (i < 0 || before.Spec.Taints[i].Value != t.Value) {
			fresh = append(fresh, corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
		}
	}
	return fresh
}

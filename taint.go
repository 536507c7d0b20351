package cked

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Taint declares a taint, which is identified by its key and effect, or the absence of one.
type Taint struct {
	Key    string             `json:"key"`
	Value  string             `json:"value,omitempty"`
	Effect corev1.TaintEffect `json:"effect,omitempty"`
	// Remove takes the taint away, whoever set it. With no Effect, it covers every effect.
	Remove bool `json:"remove,omitempty"`
}

var taintEffects = []corev1.TaintEffect{
	corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute,
}

// ParseTaints reads taints as kubectl and sealer write them: "k=v:Effect", "k:Effect" or
// "k=:Effect", the removals "k:Effect-" and "k-", and several of these joined by ";".
// Effects may be in any letter case. The error joins one error for each bad taint.
func ParseTaints(text string) ([]Taint, error) {
	var taints []Taint
	var errs []error
	for part := range strings.SplitSeq(text, ";") {
		if part = strings.TrimSpace(part); part == "" {
			continue
		}
		var t Taint
		part, t.Remove = strings.CutSuffix(part, "-")
		pair, effect, _ := strings.Cut(part, ":")
		key, value, _ := strings.Cut(pair, "=")
		t.Key, t.Value = strings.TrimSpace(key), strings.TrimSpace(value)
		t.Effect = corev1.TaintEffect(strings.TrimSpace(effect))
		t = t.Canonical()
		taints = append(taints, t)
		errs = append(errs, t.check())
	}
	if len(taints) == 0 {
		return nil, errors.New("the taint is empty; write key=value:Effect")
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return taints, nil
}

// Canonical returns t with its effect in Kubernetes' letter case. As in kubectl, a removal that
// names an effect ignores the value.
func (t Taint) Canonical() Taint {
	for _, effect := range taintEffects {
		if strings.EqualFold(string(t.Effect), string(effect)) {
			t.Effect = effect
		}
	}
	if t.Remove && t.Effect != "" {
		t.Value = ""
	}
	return t
}

// String returns the taint as kubectl takes it.
func (t Taint) String() string {
	s := t.Key
	if t.Value != "" {
		s += "=" + t.Value
	}
	if t.Effect != "" {
		s += ":" + string(t.Effect)
	}
	if t.Remove {
		s += "-"
	}
	return s
}

// Overlaps reports whether t and other speak of the same taint of a Node.
func (t Taint) Overlaps(other Taint) bool {
	return t.Key == other.Key && (t.Effect == other.Effect || t.Effect == "" || other.Effect == "")
}

// Reserved reports whether Kubernetes or cked sets and removes the taint, so that no file may.
func (t Taint) Reserved() bool {
	switch t.Key {
	case corev1.TaintNodeOutOfService, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable,
		corev1.TaintNodeUnschedulable, corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure,
		corev1.TaintNodePIDPressure, corev1.TaintNodeNetworkUnavailable:
		return true
	}
	return ReservedKey(t.Key)
}

// ReservedKey reports whether a label, annotation or taint key is one that cked keeps for itself.
func ReservedKey(key string) bool { return strings.HasPrefix(key, "cked/") }

// check judges the taint's form alone.
func (t Taint) check() error {
	if err := errors.Join(checkLabelKey(t.Key), checkLabelValue(t.Value)); err != nil {
		return err
	}
	switch {
	case t.Effect == "" && !t.Remove:
		return fmt.Errorf("taint %q has no effect; add %s", t, oneOf(choices(taintEffects...)))
	case t.Effect != "" && !slices.Contains(taintEffects, t.Effect):
		return fmt.Errorf("%.60q is not an effect; use %s", t.Effect, oneOf(choices(taintEffects...)))
	case t.Remove && t.Value != "":
		return fmt.Errorf("a removal takes no value; write %s- or %[1]s:Effect-", t.Key)
	}
	return nil
}

package cked

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Trigger queues a reboot or a maintenance of each Node that shows some sign.
type Trigger struct {
	Name string      `json:"name"`
	When TriggerWhen `json:"when"`
	// For is how long the sign must last without a break.
	For    Duration      `json:"for,omitzero"`
	Action TriggerAction `json:"action"`
	// Procedure is what a maintenance runs. With none, the node stays out until someone ends the entry.
	Procedure string `json:"procedure,omitempty"`
	// MaxPerNodePerDay is nil for 1.
	MaxPerNodePerDay *int `json:"max_per_node_per_day,omitempty"`
}

// DailyLimit returns how many entries the trigger may give one node in 24 hours.
func (t *Trigger) DailyLimit() int { return *cmp.Or(t.MaxPerNodePerDay, new(1)) }

// TriggerAction is the queue of a trigger's entries. A Node can write its own labels and conditions,
// so it is one whose nodes come back.
type TriggerAction Queue

// Choices lists the valid values.
func (TriggerAction) Choices() []string { return choices(Reboots, Maintenances) }

// TriggerWhen is what a trigger looks for. Exactly one field is set.
type TriggerWhen struct {
	// Label and Annotation are "key" or "key=value".
	Label      string `json:"label,omitempty"`
	Annotation string `json:"annotation,omitempty"`
	// Taint is the same, with ":effect" after it if that matters.
	Taint string `json:"taint,omitempty"`
	// Condition is "Type=Status", or "Type" for the status True.
	Condition string `json:"condition,omitempty"`
}

// SignKind is the part of a Node in which a Sign is looked for.
type SignKind string

// The kinds of Sign.
const (
	LabelSign      SignKind = "label"
	AnnotationSign SignKind = "annotation"
	TaintSign      SignKind = "taint"
	ConditionSign  SignKind = "condition"
)

// Sign is one field of a TriggerWhen, taken apart.
type Sign struct {
	Kind       SignKind
	Key, Value string
	// HasValue is false if any value will do. Effect is empty if any effect will.
	HasValue bool
	Effect   corev1.TaintEffect
}

// Signs returns one Sign for each field that is set.
func (w TriggerWhen) Signs() (signs []Sign) {
	for _, field := range []struct {
		kind SignKind
		text string
	}{{LabelSign, w.Label}, {AnnotationSign, w.Annotation}, {TaintSign, w.Taint}, {ConditionSign, w.Condition}} {
		if field.text != "" {
			signs = append(signs, parseSign(field.kind, field.text))
		}
	}
	return signs
}

func parseSign(kind SignKind, text string) Sign {
	s := Sign{Kind: kind}
	if kind == TaintSign {
		rest, effect, _ := strings.Cut(text, ":")
		text, s.Effect = rest, canonicalWord(corev1.TaintEffect(effect), signEffects)
	}
	s.Key, s.Value, s.HasValue = strings.Cut(text, "=")
	switch {
	case kind != ConditionSign:
	case s.HasValue:
		s.Value = canonicalWord(s.Value, signStatuses)
	default:
		s.Value, s.HasValue = string(corev1.ConditionTrue), true
	}
	return s
}

var (
	signEffects  = choices(corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
	signStatuses = choices(corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown)
)

// canonicalWord gives a word the letter case that it has among known, if it is there.
func canonicalWord[T ~string](word T, known []string) T {
	for _, k := range known {
		if strings.EqualFold(string(word), k) {
			return T(k)
		}
	}
	return word
}

// Matches reports whether a key and its value are those of the sign.
func (s Sign) Matches(key, value string) bool {
	return key == s.Key && (!s.HasValue || value == s.Value)
}

// String gives "label key=value" or the like.
func (s Sign) String() string {
	text := string(s.Kind) + " " + s.Key
	if s.HasValue {
		text += "=" + s.Value
	}
	if s.Effect != "" {
		text += ":" + string(s.Effect)
	}
	return text
}

// TriggerRef says which trigger made an entry.
type TriggerRef struct {
	Name string `json:"name"`
	// Since is when the server first saw the cause, and tells this occurrence of it from any other.
	Since time.Time `json:"since"`
}

package marks

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

// The marks that ask autoscalers and remediation operators to leave alone a node which will come back.
var (
	noRemediation = label("remediation.medik8s.io/exclude-from-remediation", "true")
	noScaleDown   = slices.Concat(trueAnnotation("cluster-autoscaler.kubernetes.io/scale-down-disabled"), trueAnnotation(live.KarpenterAnnotation))
	shields       = append(slices.Clone(noScaleDown), noRemediation)
)

func label(key, value string) mark {
	return mark{
		name:    key,
		present: func(n *corev1.Node) bool { _, ok := n.Labels[key]; return ok },
		set: func(n *corev1.Node, on bool) {
			if n.Labels[key] = value; !on {
				delete(n.Labels, key)
			}
		},
	}
}

// trueAnnotation is two marks, so that an annotation that said "false" says so again afterwards.
func trueAnnotation(key string) []mark {
	return []mark{{
		name:    key,
		present: func(n *corev1.Node) bool { _, ok := n.Annotations[key]; return ok },
		set: func(n *corev1.Node, on bool) {
			if n.Annotations[key] = "true"; !on {
				delete(n.Annotations, key)
			}
		},
	}, {
		name:    key + "=false",
		present: func(n *corev1.Node) bool { return n.Annotations[key] != "false" },
		set:     func(n *corev1.Node, on bool) { n.Annotations[key] = strconv.FormatBool(on) },
	}}
}

// Shield tells other tools that a Node is out for maintenance, or takes that back.
func Shield(node *corev1.Node, on bool, now time.Time) {
	if on {
		put(node, shields...)
		setCondition(node, underMaintenance, corev1.ConditionTrue, now)
	} else {
		lift(node, shields...)
		dropConditions(node, underMaintenance)
	}
}

// Shielded reports whether Shield has nothing to do.
func Shielded(node *corev1.Node, on bool) bool {
	if !on {
		return !anyOurs(node, shields...) && !ourCondition(node, underMaintenance)
	}
	return !slices.ContainsFunc(shields, func(m mark) bool { return !m.present(node) }) && hasCondition(node, underMaintenance, corev1.ConditionTrue)
}

// AdmitDaemons lifts what keeps a DaemonSet's pods from starting, and leaves the plain cordon.
func AdmitDaemons(node *corev1.Node) { lift(node, forbid, noRemediation) }

// AdmitsDaemons reports whether AdmitDaemons has nothing to do.
func AdmitsDaemons(node *corev1.Node) bool { return !anyOurs(node, forbid, noRemediation) }

// AddedByUs reports whether cked has set an annotation of a Node to "true".
func AddedByUs(node *corev1.Node, annotation string) bool {
	return anyOurs(node, trueAnnotation(annotation)...)
}

const kuredAnnotation = "weave.works/kured-reboot-in-progress"

// OtherTool returns the sign that another tool, or another state of cked, is working on a Node, or nothing.
func OtherTool(node *corev1.Node, state cked.StateID) string {
	if owner := TakenOutByOther(node, state); owner != nil {
		return "a cordon by " + owner.String()
	}
	for i := range node.Spec.Taints {
		switch key := node.Spec.Taints[i].Key; key {
		case "karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler", "medik8s.io/drain", "remediation.medik8s.io/self-node-remediation":
			return "the taint " + key
		}
	}
	if _, ok := node.Annotations[kuredAnnotation]; ok {
		return "the annotation " + kuredAnnotation
	}
	return ""
}

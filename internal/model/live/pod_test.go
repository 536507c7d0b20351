package live

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestTheFirstMatchingTolerationDecides(t *testing.T) {
	taint := corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute}
	everything := corev1.Toleration{Operator: corev1.TolerationOpExists}
	briefly := corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(1))}
	another := corev1.Toleration{Key: taint.Key, Value: "other"}
	for name, c := range map[string]struct {
		tolerations []corev1.Toleration
		want        bool
	}{
		"none":                        {nil, false},
		"another value":               {[]corev1.Toleration{another}, false},
		"everything, then for 1 s":    {[]corev1.Toleration{another, everything, briefly}, true},
		"for 1 s, then everything":    {[]corev1.Toleration{briefly, everything}, false},
		"a comparison with no number": {[]corev1.Toleration{{Key: taint.Key, Operator: corev1.TolerationOpGt, Value: "1"}}, false},
	} {
		if got := (&Pod{Spec: &Spec{Tolerations: c.tolerations}}).Outlasts(taint); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

package live

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func waitingReason(pod *corev1.Pod) string {
	for _, statuses := range [...][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			if waiting := statuses[i].State.Waiting; waiting != nil && waiting.Reason != "" {
				return waiting.Reason
			}
		}
	}
	return ""
}

// helperSidecars run beside a pod's work, and do not end when that does.
var helperSidecars = append([]string{"cloud-sql-proxy", "cloudsql-proxy", "vault-agent"}, meshSidecars...)

// onlySidecarsRun goes by names, as nothing else tells a sidecar from a second worker.
func onlySidecarsRun(pod *corev1.Pod) bool {
	ended, sidecars := false, false
	for i := range pod.Status.ContainerStatuses {
		switch c := &pod.Status.ContainerStatuses[i]; {
		case c.State.Terminated != nil && (c.State.Terminated.ExitCode == 0 || pod.Spec.RestartPolicy == corev1.RestartPolicyNever):
			ended = true
		case slices.Contains(helperSidecars, c.Name), strings.Contains(c.Name, "sidecar"), strings.HasSuffix(c.Name, "proxy"):
			sidecars = true
		default:
			return false
		}
	}
	return ended && sidecars && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
}

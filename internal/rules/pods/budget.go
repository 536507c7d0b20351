package pods

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/text/phrase"
)

// Exempt reports whether the API server lets a pod go without looking at any budget.
func Exempt(pod *live.Pod) bool { return pod.Phase == corev1.PodPending }

// Free reports whether the API server lets a pod go without using up room in its budget.
func Free(pod *live.Pod, b *live.Budget) bool {
	return !pod.Ready && (b.AlwaysEvictsUnready || b.Intact())
}

// NeverOpens reports whether a budget would have no room even if all its pods were healthy.
func NeverOpens(b *live.Budget) bool {
	return b.Failure != "" || b.Current && b.Expected <= b.Required
}

// NeverLetsGo is NeverOpens for one pod. The replacement of a surged pod makes room that the budget
// may not count yet.
func NeverLetsGo(view *live.View, pod *live.Pod, b *live.Budget) bool {
	if pod.Surged() && b.Failure == "" && b.Expected > 0 {
		if d := view.DeploymentOf(pod); d != nil && max(d.Replicas, b.Expected-1) >= b.Required {
			return false
		}
	}
	return NeverOpens(b) && (b.Allowed == 0 || b.Failure != "")
}

// OpensBySurge reports whether one more healthy pod would give a budget room.
func OpensBySurge(b *live.Budget) bool { return b.Failure == "" && b.Healthy >= b.Required }

// Explain says why a budget has no room for a pod, and what would give it some.
func Explain(view *live.View, pod *live.Pod, b *live.Budget) string {
	switch {
	// This comes first because the status of a budget that fails never catches up.
	case b.Failure != "":
		return "can never pass: Kubernetes cannot work it out (" + phrase.Clip(b.Failure) + "); use a whole number for minAvailable"
	case !b.Current:
		return "its status has not caught up with its spec; if that lasts, check kube-controller-manager"
	case b.Expected == 0 && b.MinAvailable == nil && b.MaxUnavailable == nil:
		return "can never pass: it has neither minAvailable nor maxUnavailable, and Kubernetes then allows no eviction; set one of them, or delete it"
	case b.Expected == 0 && pod.Owner.UID != "":
		return "can never pass as it stands: it expects no pods, as when their workload is scaled to zero; scale that up, or delete the budget"
	case b.Expected == 0:
		return "can never pass: it selects only pods with no controller; use a whole number for minAvailable, or delete it"
	}
	counts := fmt.Sprintf("%d of %s healthy, %d required", b.Healthy, phrase.Count(b.Expected, "pod"), b.Required)
	if NeverLetsGo(view, pod, b) {
		remedy := "add a replica or lower minAvailable"
		if b.MaxUnavailable != nil {
			remedy = "raise maxUnavailable"
		} else if b.MinAvailable != nil && b.MinAvailable.StrVal != "" {
			remedy = "lower minAvailable"
		}
		if OpensBySurge(b) && !pod.Surged() && Surgeable(view, pod) == nil {
			remedy += ", or approve with --surge"
		}
		return "can never pass as it stands: " + counts + "; " + remedy + ". If an operator manages this budget, it may relax it once the node is cordoned"
	}
	if b.Healthy > b.Required {
		counts += ", but evictions under way use up the rest"
	}
	message := counts + "; will wait for " + Laggards(view.UnreadyPodsOf(pod.Owner.UID))
	if !pod.Ready {
		message += "; unhealthyPodEvictionPolicy: AlwaysAllow would let the unready " + pod.Name + " go"
	}
	return message
}

// Laggards says which of a workload's pods a drain is waiting for, quoting the scheduler if it can.
func Laggards(pods []*live.Pod) string {
	var unready []string
	for _, pod := range pods {
		if !pod.Running() || pod.Ready {
			continue
		}
		if pod.Node == "" && pod.Unschedulable != "" {
			return pod.Name + ", which is Pending: " + phrase.Clip(pod.Unschedulable)
		}
		if pod.Waiting != "" && pod.Waiting != "ContainerCreating" && pod.Waiting != "PodInitializing" {
			return pod.Name + ", whose container is in " + phrase.Clip(pod.Waiting)
		}
		unready = append(unready, pod.Name)
	}
	if len(unready) == 0 {
		return "a replacement to be Ready"
	}
	return phrase.List(unready) + " to be Ready"
}

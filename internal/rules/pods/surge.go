package pods

import (
	"errors"
	"fmt"

	"github.com/cked/cked/internal/model/live"
)

// WantsSurge reports whether the entry, the settings or the pod itself ask for its replacement
// to be started first. A pod that serves nothing has nothing to gain.
func (r *Rules) WantsSurge(pod *live.Pod) bool {
	return pod.Ready && (r.Entry.Surge || r.Settings.Surge || pod.Annotations[live.SurgeAnnotation] == "true")
}

var (
	errNoDeployment = errors.New("it does not belong to a Deployment")
	errNoExtraPod   = errors.New("its Deployment allows no extra pod")
)

// Surgeable returns why a second copy of a pod must not run, or why taking the hash label from it
// would do harm, or nil.
func Surgeable(view *live.View, pod *live.Pod) error {
	deployment := view.DeploymentOf(pod)
	if deployment == nil || pod.Labels[live.HashLabel] == "" {
		return errNoDeployment
	}
	if deployment.MaxSurge == 0 {
		return errNoExtraPod
	}
	for _, name := range pod.Claims {
		if claim := view.Claims.Get(live.Key{Namespace: pod.Namespace, Name: name}); claim == nil || claim.SingleWriter && !claim.Ephemeral {
			return fmt.Errorf("its claim %s takes one writer", name)
		}
	}
	// Of several objects any will do to refuse, but the message must not change from call to call.
	var first error
	selects := func(kind string, key live.Key) {
		if err := fmt.Errorf("%s %s selects on %s", kind, key, live.HashLabel); first == nil || err.Error() < first.Error() {
			first = err
		}
	}
	for _, b := range view.BudgetsOnHash(pod.Namespace) {
		if live.NoticesHash(b.Selector, pod) {
			selects("PodDisruptionBudget", b.Key)
		}
	}
	for service := range view.Services.All() {
		if service.Notices(pod) {
			selects("Service", service.Key)
		}
	}
	for policy := range view.NetworkPolicies.All() {
		if policy.Notices(pod) {
			selects("NetworkPolicy", policy.Key)
		}
	}
	return first
}

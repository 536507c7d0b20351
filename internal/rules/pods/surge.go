package pods

import (
	"errors"
	"fmt"

	"github.com/cked/cked/internal/model/live"
)

// AsksForSurge reports whether the entry, the settings or the pod itself ask for its replacement
// to be started first.
func (r *Rules) AsksForSurge(pod *live.Pod) bool {
	return r.AllowsSurge(pod) && (r.Entry.Surge || r.Settings.Surge || pod.Annotations[live.SurgeAnnotation] == "true")
}

// AllowsSurge reports whether neither the entry nor the pod forbids it. A pod that serves nothing
// has nothing to gain.
func (r *Rules) AllowsSurge(pod *live.Pod) bool {
	return pod.Ready && !r.Entry.NoSurge && pod.Annotations[live.SurgeAnnotation] != "false"
}

var (
	errNoDeployment = errors.New("it does not belong to a Deployment")
	errNoExtraPod   = errors.New("its Deployment allows no extra pod")
)

// Surgeable returns why a second copy of a pod must not run, or nil. Whether one would find a node
// is for the capacity model to say.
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
	return nil
}

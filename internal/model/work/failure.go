package work

import (
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/cked/cked"
)

// A failure needs action once it has come this many times in a row. With the back-off between tries,
// that takes 3 s for a request that the API server rejects, and half a minute for a hook or command.
const (
	rejectionsToBelieve = 3
	failuresToBelieve   = 6
)

// judge says whether trying again is of any use, and adds the remedy where that is known.
func (s *Backoff) judge(refusal *Refusal) {
	switch err := refusal.Err; {
	case Raced(err):
	case refusal.Reason == cked.ReasonHook:
		s.NeedsAction = !refusal.NotYet && s.failures >= failuresToBelieve
	case refusal.Reason != cked.ReasonAPIError:
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err), apierrors.IsInvalid(err), apierrors.IsRequestEntityTooLargeError(err):
		s.NeedsAction = s.failures >= rejectionsToBelieve
		s.Message += remedy(err)
	}
}

func remedy(err error) string {
	switch text := err.Error(); {
	case apierrors.IsInvalid(err) && strings.Contains(text, "metadata.annotations: Too long"):
		return "; remove some of its annotations, to make room for cked's"
	case apierrors.IsUnauthorized(err):
		return "; renew the credentials in cked's kubeconfig, which it then reads again"
	case apierrors.IsForbidden(err) && strings.Contains(text, "cannot ") && !strings.Contains(text, "deploy/rbac"):
		return "; apply deploy/rbac.yaml, which has the rights that cked needs"
	}
	return ""
}

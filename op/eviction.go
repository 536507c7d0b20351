package op

import (
	"context"
	"errors"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/work"
)

// denial is a move that the API server took in and turned down.
type denial struct {
	reason cked.Reason
	error
}

func evict(ctx context.Context, inf cked.Infrastructure, pod *corev1.Pod) error {
	err := inf.Pods().Evict(ctx, pod)
	var status apierrors.APIStatus
	switch {
	case !errors.As(err, &status):
		return err
	case apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause):
		return denial{cked.ReasonPDB, err}
	case fromAdmission(err, status.Status()):
		return denial{cked.ReasonEvictionDenied, err}
	default:
		return err
	}
}

// fromAdmission tells a webhook's or a policy's "no" from the API server's own trouble. The code
// alone does not: webhooks answer 429 to be asked again, as throttling does.
func fromAdmission(err error, status metav1.Status) bool {
	_, throttled := apierrors.SuggestsClientDelay(err)
	// The API server's own refusals name the object and give no causes.
	own := status.Details != nil && status.Details.Kind != "" && len(status.Details.Causes) == 0
	return status.Code >= http.StatusBadRequest && status.Code < http.StatusInternalServerError &&
		status.Code != http.StatusUnauthorized && !throttled && !own && !apierrors.IsUnexpectedServerError(err)
}

func refusalOf(move work.Move, err error) *work.Refusal {
	r := &work.Refusal{Pod: move.Pod.UID, Reason: cked.ReasonAPIError, Object: move.Pod.String(), Err: err}
	if d, ok := errors.AsType[denial](err); ok {
		r.Reason = d.reason
	}
	if r.Reason == cked.ReasonPDB && move.Budget != nil {
		r.Object = move.Budget.String()
	}
	return r
}

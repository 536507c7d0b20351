package cli

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	apiv1 "github.com/cked/cked/api/v1"
	"github.com/cked/cked/internal/model/live"
)

// finalizedRequests returns the NodeRequests that no server would let go of after the uninstall.
func (u *uninstaller) finalizedRequests() ([]apiv1.NodeRequest, error) {
	if u.holder != nil && !u.endsClaim() {
		return nil, nil
	}
	held, err := u.kube.NodeRequests().Finalized(u.ctx)
	if apierrors.IsForbidden(err) {
		u.say("This user may not list NodeRequests, so any that there are keep their finalizers; deploy/rbac.yaml has the rights.")
		return nil, nil
	}
	return held, err
}

// releaseRequests comes after the server has stopped, which would put the finalizers back.
func (u *uninstaller) releaseRequests() error {
	for {
		held, err := u.finalizedRequests()
		if err != nil || len(held) == 0 {
			return err
		}
		for i := range held {
			err := u.kube.NodeRequests().Write(u.ctx, live.RequestWrite{Request: &held[i]})
			if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				return err
			}
		}
	}
}

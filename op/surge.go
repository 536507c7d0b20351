package op

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/work"
)

// setController hands a pod to another controller, and sets or removes its surge mark, in one patch.
// A ReplicaSet that loses a pod starts another, while Services and PodDisruptionBudgets go on counting both.
func setController(ctx context.Context, inf cked.Infrastructure, pod *corev1.Pod, move work.Move) error {
	after := &corev1.Pod{ObjectMeta: *pod.ObjectMeta.DeepCopy()}
	if move.Method == work.Migrate {
		metav1.SetMetaDataLabel(&after.ObjectMeta, live.HashLabel, pod.Annotations[live.SurgedAnnotation])
		delete(after.Annotations, live.SurgedBesideAnnotation)
	}
	delete(after.Annotations, live.SurgedAnnotation)
	if move.Mark != nil {
		metav1.SetMetaDataAnnotation(&after.ObjectMeta, live.SurgedAnnotation, move.Mark.String())
	}
	if to := move.Controller; to != nil {
		after.OwnerReferences = slices.DeleteFunc(after.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.Controller != nil && *ref.Controller })
		// blockOwnerDeletion is left out, as OwnerReferencesPermissionEnforcement would ask a further right for it.
		after.OwnerReferences = append(after.OwnerReferences, metav1.OwnerReference{
			APIVersion: appsv1.SchemeGroupVersion.String(), Kind: string(to.Kind), Name: to.Name, UID: to.UID, Controller: new(true),
		})
	}
	switch _, err := inf.Pods().Patch(ctx, pod, after); {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return fmt.Errorf("it has changed: %w", work.ErrStale)
	case apierrors.IsForbidden(err):
		return denial{cked.ReasonSurge, fmt.Errorf("cked may not change its owner, which takes the right to patch pods and, "+
			"under OwnerReferencesPermissionEnforcement, to delete them (deploy/rbac-surge.yaml grants that): %w", err)}
	default:
		return err
	}
}

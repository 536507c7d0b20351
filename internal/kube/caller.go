package kube

import (
	"context"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	apiv1 "github.com/cked/cked/api/v1"
)

// User returns the name under which the API server knows the caller.
func (c *Client) User(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	review, err := c.api.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("asking the API server who you are: %w; check that `kubectl auth whoami` works", err)
	}
	return review.Status.UserInfo.Username, nil
}

// ServesNodeRequests reports whether the CustomResourceDefinition is installed. Any user may ask.
func (c *Client) ServesNodeRequests(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	err := c.api.Discovery().RESTClient().Get().AbsPath("/apis", apiv1.GroupVersion.String()).Do(ctx).Error()
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("asking the API server for NodeRequests: %w", err)
	}
	return err == nil, nil
}

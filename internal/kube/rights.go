package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const grantRights = "bind the ClusterRole in deploy/rbac.yaml to this user"

// Right is a verb on a resource in every namespace.
type Right struct{ Verb, Group, Resource string }

func (r Right) String() string { return strings.TrimSuffix(r.Verb+" "+r.Resource+"."+r.Group, ".") }

// ServerRights returns all that the server needs.
func ServerRights() []Right {
	rights := []Right{
		{"get", "", "namespaces"},
		{"get", "", "nodes"}, {"patch", "", "nodes"}, {"delete", "", "nodes"}, {"patch", "", "nodes/status"},
		{"get", "", "pods"}, {"patch", "", "pods"}, {"create", "", "pods/eviction"},
		{"create", "", "events"},
	}
	for _, f := range new(Cache).feeds(nil) {
		rights = append(rights, Right{"list", f.group, f.resource}, Right{"watch", f.group, f.resource})
	}
	return rights
}

// CheckRights names each right that is missing, so that no drain stops half way for want of one.
func (c *Client) CheckRights(ctx context.Context, rights []Right) error {
	return c.checkRights(ctx, rights, "", "")
}

// CheckLeaseRights is CheckRights for some verbs on the Lease by which a server claims the cluster.
func (c *Client) CheckLeaseRights(ctx context.Context, verbs ...string) error {
	var rights []Right
	for _, verb := range verbs {
		rights = append(rights, Right{verb, "coordination.k8s.io", "leases"})
	}
	return c.checkRights(ctx, rights, metav1.NamespaceSystem, leaseName)
}

// checkRights asks about one object, or about all if name is empty.
func (c *Client) checkRights(ctx context.Context, rights []Right, namespace, name string) error {
	ctx, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	missing := make([]string, len(rights))
	var group errgroup.Group
	for i, right := range rights {
		group.Go(func() error {
			resource, subresource, _ := strings.Cut(right.Resource, "/")
			review := &authorizationv1.SelfSubjectAccessReview{}
			review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
				Verb: right.Verb, Group: right.Group, Resource: resource, Subresource: subresource, Namespace: namespace, Name: name,
			}
			review, err := c.api.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
			if err == nil && !review.Status.Allowed {
				missing[i] = right.String()
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("asking the API server for this user's rights: %w", err)
	}
	if missing = slices.DeleteFunc(missing, func(s string) bool { return s == "" }); len(missing) > 0 {
		list := strings.Join(missing, ", ")
		if name != "" {
			list += " for " + namespace + "/" + name
		}
		return fmt.Errorf("this Kubernetes user may not %s; %s", list, grantRights)
	}
	return nil
}

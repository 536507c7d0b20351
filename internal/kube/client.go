// Package kube talks to the Kubernetes API server: it keeps a live.View up to date, and makes the
// guarded writes of cked.Infrastructure.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/cked/cked/internal/contact"
)

// contactTimeout bounds the first requests, so that a wrong address is reported within seconds.
const contactTimeout = 8 * time.Second

// Client is a connection to one cluster.
type Client struct {
	// UID is that of the kube-system namespace, which tells this cluster from any other.
	UID types.UID

	api kubernetes.Interface
	// unpaced shares api's connection, and does not queue behind its requests.
	unpaced kubernetes.Interface
	census  nodeCensus
	watches *watches

	requests NodeRequests
}

// Connect reaches the API server and learns which cluster it serves.
func Connect(ctx context.Context, config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	if err := moveCredentials(config); err != nil {
		return nil, err
	}
	config.UserAgent = "cked"
	config.QPS = -1
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	unpaced, unpacedErr := kubernetes.NewForConfig(config)
	config.Wrap(newPacer().wrap)
	api, err := kubernetes.NewForConfig(config)
	requests, requestsErr := newNodeRequests(config)
	if err = cmp.Or(err, unpacedErr, requestsErr); err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w; check that kubectl works with it", err)
	}
	bounded, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	system, err := api.CoreV1().Namespaces().Get(bounded, metav1.NamespaceSystem, metav1.GetOptions{})
	switch {
	case err == nil:
		return &Client{UID: system.UID, api: api, unpaced: unpaced, requests: requests, watches: &watches{answeredAt: time.Now(), failed: map[string]contact.Status{}}}, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w; %s", err, grantRights)
	case apierrors.IsUnauthorized(err):
		return nil, fmt.Errorf("the API server at %s rejects the credentials; renew them in the kubeconfig", config.Host)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("no answer in %s", contactTimeout)
	}
	return nil, fmt.Errorf("cannot reach the API server at %s: %w; check that it runs, and --kubeconfig, --context and KUBECONFIG", config.Host, err)
}

// moveCredentials takes the user part and the query out of the server's URL, which client-go
// repeats in its errors and its log. It never sends the query, and the user part becomes a header.
func moveCredentials(config *rest.Config) error {
	if !strings.ContainsAny(config.Host, "@?") {
		return nil
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return errors.New("cannot use the kubeconfig: its server is not a URL; write it like https://10.0.0.1:6443")
	}
	if user := server.User; user != nil {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return login{next, server.Host, user} })
	}
	server.User, server.RawQuery = nil, ""
	config.Host = server.String()
	return nil
}

// login sends a user and password to one host, as net/http does for those in a URL.
type login struct {
	next http.RoundTripper
	host string
	user *url.Userinfo
}

func (l login) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Host == l.host {
		req = req.Clone(req.Context())
		password, _ := l.user.Password()
		req.SetBasicAuth(l.user.Username(), password)
	}
	return l.next.RoundTrip(req)
}

// Ping checks that the API server works and accepts the credentials. A busy one passes, as it
// never throttles this path, and so does one that keeps the path from cked.
func (c *Client) Ping(ctx context.Context) error {
	err := c.unpaced.Discovery().RESTClient().Get().AbsPath("/livez").Do(ctx).Error()
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return err
	}
	c.watches.answered()
	return nil
}

// Package kube talks to the Kubernetes API server: it keeps a live.View up to date, and makes the
// guarded writes of cked.Infrastructure.
package kube

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

const (
	// contactTimeout bounds the first requests, so that a wrong address is reported within seconds.
	contactTimeout  = 8 * time.Second
	defaultPatience = 15 * time.Second
)

// Client is a connection to one cluster.
type Client struct {
	// UID is that of the kube-system namespace, which tells this cluster from any other.
	UID types.UID

	api kubernetes.Interface
	// unpaced shares api's connection, and does not queue behind its requests.
	unpaced kubernetes.Interface
	// pruning is for the feeds of the core group.
	pruning rest.Interface
	// reading is what View is filling, if anything.
	reading atomic.Pointer[Cache]
	census  nodeCensus
	watches *watches
	check   *crossCheck
	upkeep  *Upkeep

	requests NodeRequests
}

// Upkeep is what a Client needs in order to last.
type Upkeep struct {
	// Reload reads the kubeconfig again, which is done when a request is refused.
	Reload func() (*rest.Config, error)
	// Patience is how overdue a watch may be. One lasts four times as long.
	Patience time.Duration
	Log      *slog.Logger
}

// Maintain must be called before the Client is first used, if at all. A Patience above the default is ignored.
func (c *Client) Maintain(u Upkeep) {
	u.Patience = min(u.Patience, defaultPatience)
	*c.upkeep, c.watches.log = u, u.Log
}

// Connect reaches the API server and learns which cluster it serves.
func Connect(ctx context.Context, config *rest.Config) (*Client, error) {
	config, err := prepare(config)
	if err != nil {
		return nil, err
	}
	c := &Client{upkeep: &Upkeep{Patience: defaultPatience, Log: slog.Default()}, watches: &watches{log: slog.Default()}}
	c.check = newCrossCheck(c.watches)
	login := &credentials{pacer: newPacer(), upkeep: c.upkeep}
	paced, unpaced := &http.Client{Transport: transport{login, true}}, &http.Client{Transport: transport{login, false}}
	first, err := login.newIdentity(config)
	var errs [4]error
	c.api, errs[0] = kubernetes.NewForConfigAndClient(config, paced)
	c.unpaced, errs[1] = kubernetes.NewForConfigAndClient(config, unpaced)
	c.requests, errs[2] = newNodeRequests(config, paced)
	c.pruning, errs[3] = newPruningClient(config, paced)
	if err = cmp.Or(err, cmp.Or(errs[:]...)); err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w; check that kubectl works with it", err)
	}
	login.current.Store(first)
	if c.UID, err = identify(ctx, config, unpaced.Transport); err != nil {
		return nil, err
	}
	login.cluster = c.UID
	c.watches.answeredAt.set(time.Now())
	return c, nil
}

// identify returns the UID of a cluster. A login may take as long as it likes, since it may wait for a
// person, so the time allowed starts when a connection is first wanted.
func identify(ctx context.Context, config *rest.Config, through http.RoundTripper) (types.UID, error) {
	api, err := typedcorev1.NewForConfigAndClient(config, &http.Client{Transport: through})
	if err != nil {
		return "", err
	}
	bounded, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var loggedIn atomic.Bool
	trace := &httptrace.ClientTrace{GetConn: func(string) {
		loggedIn.Store(true)
		time.AfterFunc(contactTimeout, func() { cancel(fmt.Errorf("no answer in %s", contactTimeout)) })
	}}
	var system *corev1.Namespace
	// A login plugin heeds no context.
	done := make(chan error, 1)
	go func() {
		var err error
		system, err = api.Namespaces().Get(httptrace.WithClientTrace(bounded, trace), metav1.NamespaceSystem, metav1.GetOptions{})
		done <- err
	}()
	select {
	case err = <-done:
	case <-bounded.Done():
		err = context.Cause(bounded)
	}
	switch {
	case err == nil:
		return system.UID, nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case apierrors.IsForbidden(err):
		return "", fmt.Errorf("%w; %s", err, grantRights)
	case apierrors.IsUnauthorized(err):
		return "", fmt.Errorf("the API server at %s rejects the credentials; renew them in the kubeconfig", config.Host)
	case !loggedIn.Load():
		return "", fmt.Errorf("cannot log in to the API server at %s: %w; check that kubectl works with the kubeconfig", config.Host, err)
	}
	return "", fmt.Errorf("cannot reach the API server at %s: %w; check that it runs, and --kubeconfig, --context and KUBECONFIG", config.Host, err)
}

// Ping checks that the API server works and accepts the credentials. A busy one passes, as it
// never throttles this path, and so does one that keeps the path from cked.
func (c *Client) Ping(ctx context.Context) error {
	err := c.unpaced.Discovery().RESTClient().Get().AbsPath("/livez").Do(ctx).Error()
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return err
	}
	c.watches.answeredAt.set(time.Now())
	return nil
}

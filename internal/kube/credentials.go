package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	// These are the auth providers that kubectl has.
	_ "k8s.io/client-go/plugin/pkg/client/auth"
)

const (
	// reloadPause is the least time between two reads of the kubeconfig.
	reloadPause = time.Second
	// reloadTimeout bounds the login with new credentials.
	reloadTimeout = time.Minute
)

// credentials holds the identity in force, and replaces it when that fails and the kubeconfig has another.
type credentials struct {
	current atomic.Pointer[identity]
	pacer   *pacer
	cluster types.UID
	// upkeep is set once, before the Client is shared.
	upkeep    *Upkeep
	reloading atomic.Bool
}

// identity is one way to log in to the API server.
type identity struct {
	config *rest.Config
	// Both share a connection, and unpaced does not queue behind the requests of paced.
	paced, unpaced http.RoundTripper
}

// prepare returns a copy of a kubeconfig's settings, with cked's own.
func prepare(config *rest.Config) (*rest.Config, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "cked"
	config.QPS = -1
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	return config, moveCredentials(config)
}

func (c *credentials) newIdentity(config *rest.Config) (*identity, error) {
	own := rest.CopyConfig(config)
	if own.AuthProvider != nil {
		// client-go keeps the first OIDC tokens that it is given for a host. A transport has no other use for the host.
		own.Host += fmt.Sprintf("#%x", sha256.Sum256(fmt.Append(nil, own.AuthProvider.Config)))
	}
	unpaced, unpacedErr := rest.TransportFor(own)
	own.Wrap(c.pacer.wrap)
	paced, err := rest.TransportFor(own)
	return &identity{config, paced, unpaced}, cmp.Or(err, unpacedErr)
}

func (c *credentials) reloadSoon() {
	if c.upkeep.Reload != nil && c.reloading.CompareAndSwap(false, true) {
		go func() {
			if err := c.reload(); err != nil {
				c.upkeep.Log.Debug("keeping the credentials", "error", err)
			}
			time.AfterFunc(reloadPause, func() { c.reloading.Store(false) })
		}()
	}
}

// reload takes up the kubeconfig's credentials if they are new, work, and lead to the same cluster.
func (c *credentials) reload() error {
	config, err := c.upkeep.Reload()
	if err == nil {
		config, err = prepare(config)
	}
	if err != nil {
		return err
	}
	// A connection keeps the certificate that it was made with, and is shared by all who name the same files.
	if err := rest.LoadTLSFiles(config); err != nil {
		return err
	}
	config.CertFile, config.KeyFile, config.CAFile = "", "", ""
	old := c.current.Load().config
	if config.Host != old.Host {
		return errors.New("the kubeconfig now names another server")
	} else if reflect.DeepEqual(loginOf(config), loginOf(old)) {
		return nil
	}
	next, err := c.newIdentity(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), reloadTimeout)
	defer cancel()
	if cluster, err := identify(ctx, config, next.unpaced); err != nil {
		return err
	} else if cluster != c.cluster {
		return errors.New("the kubeconfig now leads to another cluster")
	}
	c.current.Store(next)
	c.upkeep.Log.Info("read the credentials from the kubeconfig again")
	return nil
}

func loginOf(c *rest.Config) []any {
	return []any{c.TLSClientConfig, c.BearerToken, c.BearerTokenFile, c.Username, c.Password, c.Impersonate, c.AuthProvider, c.ExecProvider}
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

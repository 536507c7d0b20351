package testcluster

import (
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"

	"k8s.io/client-go/rest"
)

// Proxy puts middleware in front of the API server until the lease ends, and returns the path of a
// kubeconfig that goes through it as CkedUser, a cluster-admin.
//
// To drop a request, middleware calls panic(http.ErrAbortHandler): before next, the API server never sees it;
// after next has written to an httptest.ResponseRecorder, it has taken effect and the client cannot know.
func (c *Cluster) Proxy(middleware func(next http.Handler) http.Handler) (kubeconfig string, err error) {
	config, err := c.configFor(CkedUser, adminsGroup)
	if err != nil {
		return "", err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return "", err
	}
	target, err := url.Parse(c.url)
	if err != nil {
		return "", err
	}
	address, err := c.serve(tls.RequireAndVerifyClientCert, middleware(&httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     transport,
		FlushInterval: -1, // watches must stream
		ErrorLog:      discardLog,
	}))
	if err != nil {
		return "", err
	}
	return c.writeKubeconfig(address, CkedUser)
}

// discardLog silences complaints about clients that hang up, which tests do on purpose.
var discardLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)

// serve runs an HTTPS server until the lease ends, and returns its URL.
func (c *Cluster) serve(clients tls.ClientAuthType, handler http.Handler) (string, error) {
	config, err := c.ca.TLS("server")
	if err != nil {
		return "", err
	}
	config.ClientAuth = clients
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: handler, TLSConfig: config, ErrorLog: discardLog}
	go func() { _ = server.ServeTLS(listener, "", "") }() // returns when closed
	c.untilReset.add(func() { server.Close() })
	return "https://" + listener.Addr().String(), nil
}

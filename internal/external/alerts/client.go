package alerts

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
)

const maxRedirects = 10

var errRedirect = errors.New("it redirects to another host, away from HTTPS or in a loop; set decommission.alerts.url to the final address, or set token_file if that is a login page")

// client calls Prometheus's HTTP API. A server may echo the request, secrets included, so errors
// quote nothing that it sent.
type client struct {
	base  *url.URL
	token string
	http  *http.Client
}

func newClient(settings cked.Alerts) (*client, error) {
	base, err := url.Parse(string(settings.URL))
	if err != nil {
		return nil, errors.New("decommission.alerts.url is not a URL; write Prometheus's, as in http://prometheus.monitoring:9090")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true}
	c := &client{base: base, http: &http.Client{Transport: transport, CheckRedirect: checkRedirect}}
	if settings.TokenFile != "" {
		content, err := readFile("token_file", settings.TokenFile)
		if err != nil {
			return nil, err
		}
		words := strings.Fields(string(content))
		if len(words) != 1 {
			return nil, errors.New("decommission.alerts.token_file: the file must hold one bearer token and nothing else")
		}
		c.token = words[0]
	}
	if settings.CAFile != "" {
		content, err := readFile("ca_file", settings.CAFile)
		if err != nil {
			return nil, err
		}
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(content) {
			return nil, errors.New("decommission.alerts.ca_file: the file must hold certificates in PEM form")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	return c, nil
}

// readFile leaves the path out of its error, in case the token itself was written in its place.
func readFile(setting, path string) ([]byte, error) {
	content, err := bounded.Credential.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("decommission.alerts.%s: %w; it must name a file that can be read on this machine", setting, errors.Unwrap(err))
	}
	return content, nil
}

// checkRedirect keeps the credentials on the host that they are meant for.
func checkRedirect(req *http.Request, via []*http.Request) error {
	from := via[len(via)-1].URL
	if len(via) >= maxRedirects || req.URL.Hostname() != from.Hostname() || from.Scheme == "https" && req.URL.Scheme != "https" {
		return errRedirect
	}
	return nil
}

func (c *client) endpoint(path string) *url.URL { return c.base.JoinPath("api/v1", path) }

// shown returns an endpoint in the form that prints without secrets.
func (c *client) shown(path string) cked.URL { return cked.URL(c.endpoint(path).String()) }

// get returns the data of a whole, successful reply.
func get[T any](ctx context.Context, c *client, path string, query url.Values) (T, error) {
	var none T
	body, err := c.fetch(ctx, path, query)
	if err != nil {
		return none, err
	}
	var reply struct {
		Status   string
		Data     T
		Warnings []string
	}
	if json.Unmarshal(body, &reply) != nil || reply.Status != "success" {
		return none, c.malformed(path)
	}
	// This is how Thanos says that a Prometheus behind it did not answer. A query may also warn of
	// remote storage, which the record of alerts does not depend on.
	if len(reply.Warnings) > 0 && path != "query" {
		return none, fmt.Errorf("%s gave a partial answer; open it to see its warnings, and mend the source that they name", c.shown(path))
	}
	return reply.Data, nil
}

func (c *client) fetch(ctx context.Context, path string, query url.Values) ([]byte, error) {
	address := c.endpoint(path)
	if address.RawQuery != "" && len(query) > 0 {
		address.RawQuery += "&"
	}
	address.RawQuery += query.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, c.failed(path, err)
	}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, c.failed(path, err)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, &statusError{url: c.shown(path), code: resp.StatusCode}
	}
	body, err := bounded.Reply.ReadAll(resp.Body)
	if err == nil {
		err = bounded.Reply.CheckJSON(body)
	}
	if err != nil {
		return nil, c.failed(path, err)
	}
	return body, nil
}

// failed passes on only those causes that are known to quote neither the request nor the reply.
func (c *client) failed(path string, err error) error {
	if bounded.Exceeded(err) {
		return fmt.Errorf("%s gave a reply %w; use a Prometheus with fewer alerts and rules", c.shown(path), err)
	}
	for _, cause := range []error{context.Canceled, context.DeadlineExceeded, errRedirect, http.ErrSchemeMismatch, io.ErrUnexpectedEOF, io.EOF} {
		if errors.Is(err, cause) {
			return fmt.Errorf("%s: %w", c.shown(path), cause)
		}
	}
	if cause, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%s: %w; check decommission.alerts.ca_file", c.shown(path), cause)
	}
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("%s: %w", c.shown(path), cause)
	}
	return fmt.Errorf("%s gave no valid HTTP reply; check decommission.alerts.url", c.shown(path))
}

func (c *client) malformed(path string) error {
	return fmt.Errorf("%s gave no answer of Prometheus's API; check that decommission.alerts.url is that of Prometheus", c.shown(path))
}

// statusError is a reply other than 200 OK.
type statusError struct {
	url  cked.URL
	code int
}

// unsupported says whether this is how a server answers for an endpoint that it lacks.
func (e *statusError) unsupported() bool {
	return e.code == http.StatusNotFound || e.code == http.StatusBadRequest || e.code == http.StatusNotImplemented
}

func (e *statusError) Error() string {
	remedy := "check decommission.alerts.url"
	switch {
	case e.code == http.StatusUnauthorized || e.code == http.StatusForbidden:
		remedy = "check that decommission.alerts.token_file, or the credentials in the URL, may read it"
	case e.code >= http.StatusInternalServerError:
		remedy = "Prometheus may be starting or down"
	}
	return fmt.Sprintf("%s answered %d %s; %s", e.url, e.code, http.StatusText(e.code), remedy)
}

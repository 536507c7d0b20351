// Package dashboard serves a read-only web page of the fleet, the queues and the history.
//
// The server renders the whole page through html/template, which is what keeps text from the
// cluster text. A small script fetches it again and patches in what has changed.
package dashboard

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/contact"
	"github.com/cked/cked/internal/storage"
)

//go:embed assets
var assets embed.FS

// policy would stop markup from running or loading anything, should any ever get past the template.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Config says what a dashboard shows, and to whom.
type Config struct {
	// Server is the name of this replica.
	Server string
	// Hosts are the names to answer to, besides localhost and IP addresses.
	Hosts []string
	Store *storage.Store
	// Nodes returns every Node, sorted by name, or false if they have not been read yet.
	Nodes func() ([]*corev1.Node, bool)
	// Contact says whether Kubernetes, etcd and the leader answer, and how old the data is if not. It takes at most contact.Timeout.
	Contact func(context.Context) contact.Report
}

type dashboard struct {
	Config
	feed  *feed
	pages *pageCache
}

// New returns a dashboard that works until ctx ends. It does nothing while nobody looks.
func New(ctx context.Context, c Config) http.Handler {
	d := &dashboard{Config: c, feed: &feed{ctx: ctx, store: c.Store}, pages: newPageCache()}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", d.servePage)
	mux.HandleFunc("GET /live", d.serveBanner)
	mux.Handle("GET /assets/{file}", http.FileServerFS(assets))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if host := hostName(r.Host); !d.answersTo(host) {
			http.Error(w, fmt.Sprintf("The dashboard does not answer to %q. Use its IP address, or give cked that name with --dashboard-host.", host),
				http.StatusMisdirectedRequest)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func hostName(hostPort string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), "."))
}

// answersTo keeps other web sites out. One can point its own name at this address, and a browser
// would then let it read the page; it cannot do that with an IP address or with localhost.
func (d *dashboard) answersTo(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || host == "localhost" ||
		host != "" && slices.ContainsFunc(d.Hosts, func(allowed string) bool { return hostName(allowed) == host })
}

func (d *dashboard) servePage(w http.ResponseWriter, r *http.Request) {
	// Others may get this page, so a viewer who leaves must not pass for an outage.
	q, report := queryOf(r.URL.Query()), d.Contact(context.WithoutCancel(r.Context()))
	made, err := d.pages.get(r.Context(), q, func() (*response, error) { return d.render(q, report) })
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	made.write(w, r)
}

// serveBanner says what is out of date. It does not wait for a page to be made, so a crowd cannot delay it.
func (d *dashboard) serveBanner(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", htmlType)
	// An error means that the viewer has gone, and there is nobody to tell.
	_ = pageTemplate.ExecuteTemplate(w, "banner", bannerOf(d.Contact(r.Context()), d.feed.last.Load()))
}

func (d *dashboard) render(q query, report contact.Report) (*response, error) {
	code, p := http.StatusServiceUnavailable, &page{Query: q}
	if s, err := d.observe(report); err != nil {
		p.Failure = err.Error()
	} else {
		code, p = http.StatusOK, newPage(s, q)
	}
	p.Server, p.Banner = d.Server, bannerOf(report, d.feed.last.Load())
	var html bytes.Buffer
	if err := pageTemplate.Execute(&html, p); err != nil {
		return nil, err
	}
	return newResponse(code, html.Bytes()), nil
}

func (d *dashboard) observe(report contact.Report) (s snapshot, err error) {
	if s.stored, err = d.feed.read(report.Etcd.Err); err != nil {
		return s, err
	}
	var filled bool
	if s.nodes, filled = d.Nodes(); !filled {
		return s, errors.New("cked is still reading the cluster")
	}
	s.now = time.Now()
	return s, nil
}

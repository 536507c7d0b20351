package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/dashboard"
	"github.com/cked/cked/internal/storage"
	"github.com/cked/cked/internal/version"
)

// Handler serves /health, /version and /metrics.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, r *http.Request) {
		if reason := s.unhealthy(r.Context()); reason != "" {
			reply(w, http.StatusInternalServerError, map[string]string{"health": "unhealthy", "reason": reason})
			return
		}
		reply(w, http.StatusOK, map[string]string{"health": "healthy"})
	})
	mux.HandleFunc("GET /version", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]string{"version": version.String()})
	})
	mux.Handle("GET /metrics", s.metrics.Handler())
	return mux
}

// unhealthy says why the server cannot work, if it cannot. It names no address or object, since anyone
// may ask. However many do, it sends nothing to Kubernetes, and at most one request a second to etcd.
func (s *Server) unhealthy(ctx context.Context) string {
	switch err := s.writeProbe.Check(ctx); {
	case errors.Is(err, storage.ErrNoSpace):
		return "etcd is full (NOSPACE); `ckecli status` gives the remedy"
	case err != nil:
		return "etcd is out of reach, has no quorum, or refuses writes"
	case s.kube.Status().Err != nil:
		return "the view of Kubernetes may be out of date; the log and `ckecli status` say why"
	}
	return ""
}

// Dashboard serves a read-only view of the cluster, whether or not this server leads, until ctx
// ends. It answers to localhost, to IP addresses, and to the given host names.
func (s *Server) Dashboard(ctx context.Context, hosts ...string) http.Handler {
	return dashboard.New(ctx, dashboard.Config{Server: s.name, Hosts: hosts, Store: s.store, Nodes: s.nodes, Contact: s.contact})
}

func (s *Server) nodes() (nodes []*corev1.Node, filled bool) {
	cache := s.cache.Load()
	if cache != nil {
		nodes = cache.Nodes()
	}
	return nodes, cache != nil
}

func reply(w http.ResponseWriter, code int, body map[string]string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	// There is nobody to tell if the client has gone.
	_ = json.NewEncoder(w).Encode(body)
}

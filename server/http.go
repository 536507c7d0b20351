package server

import (
	"context"
	"encoding/json"
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/dashboard"
	"github.com/cked/cked/internal/version"
)

// Handler serves /health, /version and /metrics.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, r *http.Request) {
		if err := s.store.Ping(r.Context()); err != nil {
			reply(w, http.StatusInternalServerError, "health", "unhealthy")
			return
		}
		reply(w, http.StatusOK, "health", "healthy")
	})
	mux.HandleFunc("GET /version", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, "version", version.String())
	})
	mux.Handle("GET /metrics", s.metrics.Handler())
	return mux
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

func reply(w http.ResponseWriter, code int, key, value string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	// There is nobody to tell if the client has gone.
	_ = json.NewEncoder(w).Encode(map[string]string{key: value})
}

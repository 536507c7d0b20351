package server

import (
	"encoding/json"
	"net/http"

	"github.com/cked/cked/internal/version"
)

// Handler serves /health and /version.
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
	return mux
}

func reply(w http.ResponseWriter, code int, key, value string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	// There is nobody to tell if the client has gone.
	_ = json.NewEncoder(w).Encode(map[string]string{key: value})
}

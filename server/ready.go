package server

import (
	"context"
	"time"

	"github.com/cked/cked/internal/delay"
)

// AwaitLeader returns once this server or another leads, and has published its status.
// It fails only if ctx ends first.
func (s *Server) AwaitLeader(ctx context.Context) error {
	for !s.isLed(ctx) {
		if err := delay.For(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) isLed(ctx context.Context) bool {
	if s.store.CheckLeader(ctx) != nil {
		return false
	}
	st, err := s.store.Load(ctx)
	return err == nil && st.Status != nil
}

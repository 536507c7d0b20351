// Package delay sleeps for no longer than a context lasts, and wakes those who sleep on a channel.
package delay

import (
	"context"
	"time"
)

// For returns after d, or with the cause as soon as ctx has ended.
func For(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// Wake signals on a channel that has a buffer, unless a signal is waiting there already.
func Wake(sleeper chan<- struct{}) {
	select {
	case sleeper <- struct{}{}:
	default:
	}
}

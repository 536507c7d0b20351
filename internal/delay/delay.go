// Package delay sleeps for no longer than a context lasts.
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

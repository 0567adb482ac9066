// Package clock has the waits that end with their context.
package clock

import (
	"context"
	"time"
)

// Sleep waits for d, or until ctx ends. It returns the reason if ctx has ended.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// Slept is Sleep for the condition of a loop: it reports whether ctx has outlasted d.
func Slept(ctx context.Context, d time.Duration) bool { return Sleep(ctx, d) == nil }

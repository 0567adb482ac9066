package doris

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Watch notices the calls to FEs that hang, long before they time out. The zero value is ready.
type Watch struct {
	mu   sync.Mutex
	open map[*Wait]bool
	// unanswered is when the last call began, if it ended without an answer.
	unanswered time.Time
}

// Wait is a call to the FE of the source or of the target.
type Wait struct {
	Role  string
	Since time.Time
}

type watchKey struct{}

// Over returns a context whose calls are watched.
func (w *Watch) Over(ctx context.Context) context.Context {
	return context.WithValue(ctx, watchKey{}, w)
}

// watch tells the context's Watch, if it has one, of a call.
func watch(ctx context.Context, role string) (end func(error)) {
	w, ok := ctx.Value(watchKey{}).(*Watch)
	if !ok {
		return func(error) {}
	}
	call := &Wait{role, time.Now().UTC()}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open == nil {
		w.open = map[*Wait]bool{}
	}
	w.open[call] = true
	return func(err error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.open, call)
		if ctx.Err() != nil {
			return // it says nothing about the FE
		}
		if w.unanswered = (time.Time{}); errors.Is(err, ErrUnreachable) {
			w.unanswered = call.Since
		}
	}
}

// Longest returns the call that has been waiting longest, or nil.
func (w *Watch) Longest() (longest *Wait) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for call := range w.open {
		if longest == nil || call.Since.Before(longest.Since) {
			longest = call
		}
	}
	return longest
}

// Began returns when the trouble behind an error began: with its call, if that got no answer.
func (w *Watch) Began(err error) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	if errors.Is(err, ErrUnreachable) && !w.unanswered.IsZero() {
		return w.unanswered
	}
	return time.Now().UTC()
}

package job

import (
	"sync"
	"time"
)

// Throttle says why a job is applying changes more slowly than it could. It is zero if it is not.
type Throttle struct {
	Cause   ThrottleCause `json:"cause"`
	Message string        `json:"message"`
	Since   time.Time     `json:"since"`
}

// ThrottleCause is what a job is sparing its target.
type ThrottleCause string

// The causes of a Throttle.
const (
	ByRateLimit    ThrottleCause = "rate_limit"   // the job's own
	ByVersions     ThrottleCause = "versions"     // the target's compaction is behind
	ByTransactions ThrottleCause = "transactions" // the target has too many open
)

// linger keeps a sign up between two waits, while the work that they let through is done.
const linger = 3 * time.Second

// Sign is a job's reason for holding back. It comes down by itself. The zero value is ready.
type Sign struct {
	mu    sync.Mutex
	shown Throttle
	until time.Time
}

// Show puts the sign up for a wait that is about to begin.
func (s *Sign) Show(now time.Time, wait time.Duration, cause ThrottleCause, message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.After(s.until) {
		s.shown.Since = now.UTC()
	}
	s.shown.Cause, s.shown.Message, s.until = cause, message, now.Add(wait+linger)
}

// Read returns zero if the sign is down.
func (s *Sign) Read(now time.Time) Throttle {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.After(s.until) {
		return Throttle{}
	}
	return s.shown
}

// Package ccr replicates one Doris cluster to another. Package plan decides each step;
// this package performs them, writing every effect down before it happens.
package ccr

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/feed"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/secret"
	"github.com/dorisync/dorisync/internal/store"
)

// Engine runs jobs, and holds what they share: connections, binlog feeds, audits, and each
// database's one slot for backups and restores.
type Engine struct {
	// Secrets resolves the jobs' password references. It is set before the first job starts.
	Secrets secret.Resolver
	// Tuning is set then too.
	Tuning Tuning

	store    *store.Store
	lease    time.Duration // of its jobs' ledger entries
	log      *slog.Logger
	clusters shared[*doris.Cluster]
	feeds    shared[*feed.Feed]
	slots    shared[*slot]
	rounds   shared[*rounds]
	holds    shared[*holds] // by job id
}

// NewEngine returns an engine that keeps its jobs' state in st.
func NewEngine(st *store.Store, lease time.Duration, log *slog.Logger) *Engine {
	return &Engine{store: st, lease: lease, log: log}
}

// clusters is a job's two sides.
type clusters struct {
	source, target *doris.Cluster
	release        func()
}

func (e *Engine) connect(spec job.Spec) clusters {
	source, releaseSource := e.cluster("source", spec.Source)
	target, releaseTarget := e.cluster("target", spec.Target)
	return clusters{source, target, func() { releaseSource(); releaseTarget() }}
}

func (e *Engine) cluster(role string, at job.Endpoint) (*doris.Cluster, func()) {
	account := at
	account.Database, account.Table = "", "" // the jobs of one account share a client
	open := func() *doris.Cluster {
		config := e.Secrets.Doris(role, account)
		config.Limits = e.Tuning.Limits
		return doris.Open(config)
	}
	return e.clusters.get(fmt.Sprintf("%s %#v", role, account), open, (*doris.Cluster).Close)
}

// shared keeps one value per key for as long as anybody uses it.
type shared[T any] struct {
	mu      sync.Mutex
	entries map[any]*sharedEntry[T]
}

type sharedEntry[T any] struct {
	value T
	users int
}

// get returns the value and the function that gives it back. dispose may be nil.
func (s *shared[T]) get(key any, create func() T, dispose func(T)) (T, func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries = map[any]*sharedEntry[T]{}
	}
	entry := s.entries[key]
	if entry == nil {
		entry = &sharedEntry[T]{value: create()}
		s.entries[key] = entry
	}
	entry.users++
	return entry.value, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if entry.users--; entry.users > 0 {
			return
		}
		delete(s.entries, key)
		if dispose != nil {
			dispose(entry.value)
		}
	}
}

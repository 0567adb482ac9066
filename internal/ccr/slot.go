package ccr

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/dorisync/dorisync/internal/doris"
)

const (
	// A backup that serves several jobs has a label of no job's, so that none cancels it.
	sharedLabelPrefix = "dorisync_shared_"
	maxSharedTables   = 100
)

func sharedLabel(label string) bool { return strings.HasPrefix(label, sharedLabelPrefix) }

// slot queues this process's jobs for a database's one backup or restore at a time.
// Whoever gets it for a backup takes the waiting backups along.
type slot struct {
	turn chan struct{}

	mu      sync.Mutex
	waiting []*backupRequest
}

type backupRequest struct {
	source *doris.Cluster
	tables map[string][]string // as for StartBackup
	alone  bool
	// announce stores the backup's label in the requesting job, before the backup is sent.
	announce func(label string) error
	started  chan error
}

func newSlot() *slot { return &slot{turn: make(chan struct{}, 1)} }

// enter waits for the slot, and returns the function that frees it.
func (s *slot) enter(ctx context.Context) (leave func(), err error) {
	select {
	case s.turn <- struct{}{}:
		return func() { <-s.turn }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// backUp returns once a backup of the request's tables has been started, by start or by
// another job. The caller calls leave when that backup has ended.
func (s *slot) backUp(ctx context.Context, r *backupRequest, label string, start func(string, map[string][]string) error) (leave func(), err error) {
	r.started = make(chan error, 1)
	s.mu.Lock()
	s.waiting = append(s.waiting, r)
	s.mu.Unlock()

	select {
	case err := <-r.started:
		return func() {}, err
	case <-ctx.Done():
		if s.withdraw(r) {
			return nil, context.Cause(ctx)
		}
	case s.turn <- struct{}{}:
		if s.withdraw(r) {
			if err := s.lead(r, label, start); err != nil {
				<-s.turn
				return nil, err
			}
			return func() { <-s.turn }, nil
		}
		<-s.turn
	}
	return func() {}, <-r.started // a leader has the request, and answers before it ends
}

func (s *slot) withdraw(r *backupRequest) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.Index(s.waiting, r)
	if at >= 0 {
		s.waiting = slices.Delete(s.waiting, at, at+1)
	}
	return at >= 0
}

// gather takes the waiting requests that can share a backup with r.
func (s *slot) gather(r *backupRequest) []*backupRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	party, tables := []*backupRequest{r}, len(r.tables)
	s.waiting = slices.DeleteFunc(s.waiting, func(other *backupRequest) bool {
		joins := !r.alone && !other.alone && other.source == r.source && tables+len(other.tables) <= maxSharedTables
		if joins {
			party, tables = append(party, other), tables+len(other.tables)
		}
		return joins
	})
	return party
}

func (s *slot) lead(r *backupRequest, label string, start func(string, map[string][]string) error) error {
	party := s.gather(r)
	if len(party) > 1 {
		label = sharedLabelPrefix + rand.Text()
	}
	tables := map[string][]string{}
	for _, request := range party {
		maps.Copy(tables, request.tables)
	}
	errs := make([]error, len(party))
	for i, request := range party {
		errs[i] = request.announce(label)
	}
	err := errs[0]
	if err == nil {
		err = start(label, tables)
	}
	for i, follower := range party[1:] {
		if errs[i+1] == nil && err != nil {
			// The fault may be the leader's alone. The follower finds out by the label.
			errs[i+1] = errors.Join(doris.ErrTemporary, errors.New("a backup shared with other jobs did not start"))
		}
		follower.started <- errs[i+1]
	}
	return err
}

package cdc

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/store"
)

const (
	// readerPatience is how long a reader waits for its job to come back to it.
	readerPatience = time.Minute
	pagesAhead     = 4
)

// readers holds a node's one reader of each job. A session claims it, and parks it when it
// ends. The next goes on with it if it stands exactly where the store says that the job does.
//
// The lock guards who holds what, and is never held while a reader opens or closes. A reader
// stays listed until it has closed, so that two never run side by side.
type readers struct {
	patience time.Duration

	mu    sync.Mutex
	byJob map[string]*reader
}

// A binding is where a reader stands. The zero value matches none.
type binding struct {
	reader   string // the id of the one that made the job's checkpoint
	position source.Position
	settings string
}

type reader struct {
	id    string
	job   string
	pages chan *source.Page // closed after err is set
	spare chan *source.Page
	err   error
	log   source.Reader
	stop  context.CancelFunc
	gone  chan struct{} // closed once it is off the list

	// Guarded by readers.mu.
	epoch  int64
	at     binding
	reaper *time.Timer // nil unless it is parked
}

func newReaders(patience time.Duration) *readers {
	return &readers{patience: patience, byJob: map[string]*reader{}}
}

// claim returns the job's reader if it stands at wanted. Otherwise it stops that, and then
// builds another.
func (rs *readers) claim(ctx context.Context, by store.Tenure, wanted binding, build func() (source.Reader, error)) (*reader, error) {
	for {
		rs.mu.Lock()
		r := rs.byJob[by.JobID]
		switch {
		case r == nil:
			return rs.add(ctx, by, build)
		case r.epoch > by.Epoch:
			rs.mu.Unlock()
			return nil, store.ErrFenced
		case r.reaper != nil && r.at == wanted && wanted.reader == r.id && wanted.position != "":
			r.unpark()
			r.epoch = by.Epoch
			rs.mu.Unlock()
			return r, nil
		}
		r.end()
		rs.mu.Unlock()
		select {
		case <-r.gone:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// add lists a new reader, gives up the lock, and builds it.
func (rs *readers) add(ctx context.Context, by store.Tenure, build func() (source.Reader, error)) (_ *reader, err error) {
	r := &reader{
		id: rand.Text(), job: by.JobID, epoch: by.Epoch, gone: make(chan struct{}),
		pages: make(chan *source.Page, pagesAhead), spare: make(chan *source.Page, pagesAhead+2),
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	r.stop, rs.byJob[r.job] = stop, r
	rs.mu.Unlock()
	if r.log, err = build(); err != nil {
		stop()
		rs.unlist(r)
		return nil, err
	}
	go func() {
		r.err = r.pump(life)
		_ = r.log.Close() // there is nothing left to save
		close(r.pages)
		rs.unlist(r)
	}()
	return r, nil
}

func (rs *readers) unlist(r *reader) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r.end()
	delete(rs.byJob, r.job)
	close(r.gone)
}

func (r *reader) pump(ctx context.Context) error {
	for {
		page := new(source.Page)
		select {
		case page = <-r.spare:
			page.Reset()
		default:
		}
		if err := r.log.Read(ctx, page); err != nil {
			return err
		}
		select {
		case r.pages <- page:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// recycle takes back a page whose rows are no longer needed.
func (r *reader) recycle(page *source.Page) {
	select {
	case r.spare <- page:
	default:
	}
}

func (r *reader) unpark() {
	if r.reaper != nil {
		r.reaper.Stop()
		r.reaper = nil
	}
}

// end has the reader close. From then on nobody can claim it.
func (r *reader) end() {
	r.unpark()
	r.at = binding{}
	r.stop()
}

// park gives a reader back, which has handed over exactly the log up to at. It is reaped
// unless the job claims it in time. Closing a reader never touches the slot.
func (rs *readers) park(r *reader, epoch int64, at binding) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r.epoch != epoch || rs.byJob[r.job] != r {
		return
	} else if at == (binding{}) {
		r.end()
		return
	}
	var reaper *time.Timer
	reaper = time.AfterFunc(rs.patience, func() {
		rs.mu.Lock()
		defer rs.mu.Unlock()
		if r.reaper == reaper { // and it has not been claimed since
			r.end()
		}
	})
	r.at, r.reaper = at, reaper
}

// release closes a job's reader, unless a successor has it, and waits for that.
func (rs *readers) release(ctx context.Context, by store.Tenure) {
	rs.mu.Lock()
	r := rs.byJob[by.JobID]
	if r == nil || r.epoch > by.Epoch {
		rs.mu.Unlock()
		return
	}
	r.end()
	rs.mu.Unlock()
	select {
	case <-r.gone:
	case <-ctx.Done():
	}
}

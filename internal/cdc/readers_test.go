package cdc

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/store"
)

// A quietLog has nothing to read. Its Close waits for the gate, if there is one.
type quietLog struct {
	gate   chan struct{}
	closed atomic.Bool
}

func (*quietLog) Confirm(source.Position) {}

func (*quietLog) Read(ctx context.Context, _ *source.Page) error {
	<-ctx.Done()
	return ctx.Err()
}

func (l *quietLog) Close() error {
	if l.gate != nil {
		<-l.gate
	}
	l.closed.Store(true)
	return nil
}

type readerRig struct {
	*testing.T
	*readers
}

func withReaders(t *testing.T, test func(readerRig)) {
	synctest.Test(t, func(t *testing.T) {
		rig := readerRig{t, newReaders(time.Minute)}
		test(rig)
		for _, id := range []string{"job", "other"} {
			rig.release(t.Context(), store.Tenure{JobID: id, Epoch: 99})
		}
	})
}

func epoch(n int64) store.Tenure { return store.Tenure{JobID: "job", Epoch: n} }

func (rig readerRig) mustClaim(by store.Tenure, wanted binding) *reader {
	rig.Helper()
	r, err := rig.claim(rig.Context(), by, wanted, func() (source.Reader, error) { return new(quietLog), nil })
	if err != nil {
		rig.Fatal(err)
	}
	return r
}

func (rig readerRig) parked() (*reader, binding) {
	r := rig.mustClaim(epoch(1), binding{})
	at := binding{reader: r.id, position: "7", settings: "s"}
	rig.park(r, 1, at)
	return r, at
}

func isClosed(r *reader) bool {
	synctest.Wait()
	return r.log.(*quietLog).closed.Load()
}

func TestAReaderIsReusedOnlyWhereItStands(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*binding)
		reused bool
	}{
		"the same position":               {func(*binding) {}, true},
		"another position":                {func(b *binding) { b.position = "6" }, false},
		"another reader's checkpoint":     {func(b *binding) { b.reader = "elsewhere" }, false},
		"a checkpoint that names no one":  {func(b *binding) { b.reader = "" }, false},
		"other tables or another account": {func(b *binding) { b.settings = "t" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			withReaders(t, func(rig readerRig) {
				first, wanted := rig.parked()
				c.change(&wanted)
				next, err := rig.claim(rig.Context(), epoch(2), wanted, func() (source.Reader, error) {
					if !first.log.(*quietLog).closed.Load() {
						rig.Error("a reader is built beside the old one")
					}
					return new(quietLog), nil
				})
				if err != nil || (next == first) != c.reused || isClosed(first) == c.reused {
					rig.Errorf("reused: %v, closed: %v, error: %v", next == first, isClosed(first), err)
				}
			})
		})
	}
}

func TestAReaderThatIsHeldOrTornIsNeverReused(t *testing.T) {
	withReaders(t, func(rig readerRig) {
		first, at := rig.parked()
		if held := rig.mustClaim(epoch(2), at); rig.mustClaim(epoch(3), at) == held || !isClosed(first) {
			rig.Error("two sessions share a reader")
		}
		torn := rig.mustClaim(epoch(4), binding{})
		if rig.park(torn, 4, binding{}); !isClosed(torn) {
			rig.Error("a reader that stands nowhere is kept")
		}
	})
}

func TestTheReaperClosesOnlyAReaderThatNobodyWants(t *testing.T) {
	withReaders(t, func(rig readerRig) {
		r, at := rig.parked()
		time.Sleep(time.Minute - time.Second)
		rig.mustClaim(epoch(1), at)
		if time.Sleep(time.Hour); isClosed(r) {
			rig.Fatal("the reader of a running job is reaped")
		}
		rig.park(r, 1, at)
		if time.Sleep(time.Minute); !isClosed(r) {
			rig.Fatal("an abandoned reader stays")
		}
	})
}

func TestAClaimAtTheMomentOfReapingGetsAnOpenReader(t *testing.T) {
	withReaders(t, func(rig readerRig) {
		for range 200 {
			_, at := rig.parked()
			time.Sleep(time.Minute)
			if isClosed(rig.mustClaim(epoch(1), at)) {
				rig.Fatal("the reaper has closed a reader that was being claimed")
			}
		}
	})
}

func TestNoLockIsHeldWhileAReaderCloses(t *testing.T) {
	withReaders(t, func(rig readerRig) {
		slow := &quietLog{gate: make(chan struct{})}
		if _, err := rig.claim(rig.Context(), epoch(1), binding{}, func() (source.Reader, error) { return slow, nil }); err != nil {
			rig.Fatal(err)
		}
		go rig.release(rig.Context(), epoch(1))
		synctest.Wait()
		rig.mustClaim(store.Tenure{JobID: "other", Epoch: 1}, binding{})

		ctx, cancel := context.WithTimeout(rig.Context(), time.Second)
		defer cancel()
		if _, err := rig.claim(ctx, epoch(2), binding{}, nil); !errors.Is(err, context.DeadlineExceeded) {
			rig.Errorf("the job's next reader does not wait for the close: %v", err)
		}
		close(slow.gate)
	})
}

func TestADisplacedWorkerCannotTouchItsSuccessorsReader(t *testing.T) {
	withReaders(t, func(rig readerRig) {
		r, at := rig.parked()
		rig.mustClaim(epoch(2), at)
		rig.park(r, 1, binding{})
		rig.release(rig.Context(), epoch(1))
		if _, err := rig.claim(rig.Context(), epoch(1), at, nil); !errors.Is(err, store.ErrFenced) || isClosed(r) {
			rig.Errorf("closed: %v, and its claim: %v", isClosed(r), err)
		}
	})
}

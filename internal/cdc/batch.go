package cdc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// batchBytes bounds the rows that wait, and so those of the batch under way.
const batchBytes = 16 << 20

// A batch takes Doris from one checkpoint to the next, in four steps: its loads are
// precommitted, it is stored under the job's epoch, they are committed by id, and the
// checkpoint is stored. A displaced worker fails at the second, so its rows never show.
//
// A successor that finds a batch stored commits it. If Doris has aborted or forgotten a load,
// it goes on from the old checkpoint instead: whole rows that come again in order end as they
// did the first time.
type batch struct {
	Parts []*part         `json:"parts"`
	After plan.Checkpoint `json:"after"`

	events []job.Event
}

// A part is what a batch has for one table. Its loads are committed in order: chunks, and then
// the table's changes since the first of those began to be read.
type part struct {
	Table int64  `json:"table"`
	Loads []load `json:"loads"`
	// Entangled says that the chunks are wrong without the changes, some of which are older
	// than the batch, and would not come again.
	Entangled bool `json:"entangled,omitempty"`

	into    doris.Load
	text    net.Buffers
	rows    int64
	retried bool
}

type load struct {
	ID    int64  `json:"id"`
	Label string `json:"label"`
}

func (b *batch) has(label string) bool {
	return b != nil && slices.ContainsFunc(b.Parts, func(p *part) bool {
		return slices.ContainsFunc(p.Loads, func(l load) bool { return l.Label == label })
	})
}

func (s *session) batchDue() bool {
	switch waited := time.Since(s.cutAt); {
	case s.unsent && s.buffered >= batchBytes:
		return true
	case s.cursor.inTxn:
		return false
	case s.unsent:
		return waited >= s.batchInterval()
	default:
		return s.cursor.position != s.state.Position && waited >= idleCheckpoint
	}
}

// cut starts a batch with all that waits.
func (s *session) cut(ctx context.Context) {
	b := &batch{After: plan.Checkpoint{Progress: s.progress()}}
	for _, l := range s.lanes {
		s.cutLane(b, l)
	}
	s.unsent, s.cutAt = false, time.Now()
	s.launch(ctx, b)
}

// cutChunks starts a batch for the chunks that wait, if any. It leaves the other tables, and so
// the position, to the next whole one: they are not to get a version for each chunk.
func (s *session) cutChunks(ctx context.Context) {
	waiting := slices.DeleteFunc(slices.Clone(s.copying), func(l *lane) bool { return l.copier.loaded() == 0 })
	if len(waiting) == 0 {
		return
	} else if s.unsent && time.Since(s.cutAt) > 2*s.batchInterval() { // chunks have kept it waiting
		s.cut(ctx)
		return
	}
	b := &batch{After: plan.Checkpoint{Progress: s.state.Progress}}
	for _, l := range waiting {
		s.cutLane(b, l)
	}
	s.launch(ctx, b)
}

func (s *session) launch(ctx context.Context, b *batch) {
	if len(b.Parts) > 0 {
		b.After.Progress.Batches++
	}
	landing := make(chan func() error, 1)
	s.landing = landing
	s.beside.Go(func() {
		err := s.send(ctx, b)
		landing <- func() error { return s.land(ctx, b, err) }
	})
}

func (s *session) cutLane(b *batch, l *lane) {
	var chunks []*chunk
	if l.copier != nil {
		chunks = l.copier.take()
	}
	if len(chunks) == 0 && l.end() == l.sent && l.open.Unfit == 0 {
		return
	}
	p, after := &part{Table: l.table.Number, into: s.loadInto(l)}, *l.table
	from, fault := l.sent, l.open.Fault
	after.Unfit += l.open.Unfit
	for _, c := range chunks {
		if c.load != (load{}) {
			p.Loads, from = append(p.Loads, c.load), min(from, c.from)
		}
		after.Copy.Through, after.Copy.Rows, after.Unfit = c.Through, after.Copy.Rows+c.lines.Rows, after.Unfit+c.lines.Unfit
		if c.Through == "" {
			after.Copy.Stage = plan.CatchingUp
		}
		if fault == nil {
			fault = c.lines.Fault
		}
	}
	p.text, p.rows = l.since(from)
	_, fresh := l.since(l.sent)
	p.Entangled, b.After.Progress.Rows = from != l.sent, b.After.Progress.Rows+fresh
	l.sent, l.open = l.end(), plan.Lines{}
	s.buffered -= l.trim(l.sent)

	if len(p.Loads) > 0 || p.rows > 0 {
		b.Parts = append(b.Parts, p)
	}
	if len(chunks) > 0 || fault != nil {
		b.After.Tables = append(b.After.Tables, &after)
	}
	if policy := s.spec.CDC.Of(after.Source.Name).OnUnfit; fault != nil && magnitude(after.Unfit) > magnitude(l.table.Unfit) {
		b.events = append(b.events, job.Event{
			Time: time.Now().UTC(), Kind: "warning", Table: after.Source.Name,
			Message: fmt.Sprintf("table %s: %v; on_unfit is %s, which has now met %d such values", after.Source.Name, fault, policy, after.Unfit),
		})
	}
}

// magnitude is a count's digits. An event for each one more keeps a flood out of the log.
func magnitude(n int64) (digits int) {
	for ; n > 0; n /= 10 {
		digits++
	}
	return digits
}

// loadInto returns the settings of a table's next load.
func (s *session) loadInto(l *lane) doris.Load {
	into := l.encoder.Load
	if into.Label = s.label(); into.OnePhase {
		into.Sequence = s.sequence()
	}
	return into
}

// land takes in the outcome of the batch under way.
func (s *session) land(ctx context.Context, b *batch, err error) error {
	s.landing = nil
	if failed, ok := errors.AsType[tableError](err); ok && s.blame(s.state.Tables[failed.table], failed.into, failed.error) {
		// The other tables' rows come again, from the last checkpoint.
		return cmp.Or(s.checkpoint(ctx), errAgain)
	} else if err != nil {
		return err
	}
	s.state.Reach(b.After)
	s.monitor.move(s.state.Position, s.state.SourceTime)
	if len(b.Parts) > 0 {
		s.monitor.succeed(wholeJob)
	}
	if s.reader != nil {
		s.reader.log.Confirm(s.state.Position)
	}
	if slices.ContainsFunc(b.Parts, func(p *part) bool { return p.retried }) {
		return s.sweep(ctx)
	}
	return nil
}

// blame changes the state so that a failure of a table's rows does not come again.
// It reports false for one that may pass.
func (s *session) blame(t *plan.Table, into string, err error) bool {
	switch unfit, isUnfit := errors.AsType[*plan.UnfitError](err); {
	case isUnfit:
		s.state.Halt(t, "%v; %s", unfit, unfit.Remedy())
	case errors.Is(err, doris.ErrNoTwoPhase):
		s.state.LoadInOnePhase()
	case errors.Is(err, doris.ErrNoTable):
		s.state.Vanish(t, into)
	case errors.Is(err, doris.ErrRejected):
		s.state.Halt(t, "%v; mend that, and resume the job", err)
	default:
		return false
	}
	return true
}

// drain returns when all that the session has read is in Doris.
func (s *session) drain(ctx context.Context) error {
	for s.landing != nil || s.unsent {
		if s.landing == nil {
			s.cut(ctx)
		}
		if err := (<-s.landing)(); err != nil { // a batch ends with its context
			return err
		}
	}
	return nil
}

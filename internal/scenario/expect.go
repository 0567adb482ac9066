package scenario

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
)

// A check looks once. It returns what it saw, and whether that is what the script wants.
// An error is neither a yes nor a no.
type check func(context.Context, *run) (saw any, ok bool, err error)

var errAbsent = errors.New("no such table")

var checks = map[string]func(*plan, *args) check{
	"rows":       rowsCheck,
	"values":     valuesCheck,
	"partitions": partitionsCheck,
	"definition": definitionCheck,
	"tables":     tablesCheck,
	"kept":       keptCheck,
	"answer":     answerCheck,
	"printed":    printedCheck,

	"health":   healthCheck,
	"state":    stateCheck,
	"error":    errorCheck,
	"event":    eventCheck,
	"copies":   copiesCheck,
	"causes":   causesCheck,
	"lag":      lagCheck,
	"progress": progressCheck,
	"reply":    replyCheck,
	"ledger":   ledgerCheck,

	"owner":       ownerCheck,
	"shares":      sharesCheck,
	"log":         logCheck,
	"connections": connectionsCheck,

	"calls": callsCheck,
	"stat":  statCheck,
}

// A mismatch is a check's no.
type mismatch struct{ saw any }

func (m mismatch) Error() string { return fmt.Sprint("saw ", m.saw) }

// assertion reads "[not] check arguments".
func (p *plan) assertion(a *args) action {
	want := true
	if a.more() && a.words[0] == "not" {
		a.word("")
		want = false
	}
	parse := p.checks()[a.oneOf(slices.Sorted(maps.Keys(p.checks()))...)]
	if parse == nil {
		return nil
	}
	look := parse(p, a)
	return func(ctx context.Context, r *run) error {
		saw, ok, err := look(ctx, r)
		if err == nil && ok != want {
			err = mismatch{saw}
		}
		return err
	}
}

const (
	stillFor    = time.Second // twice the reconcile interval, and many polls of the binlog
	watchPeriod = 20 * time.Millisecond
)

// expectCommand waits for an assertion. With "now" it does not wait, and with "still"
// the assertion must hold from now for a while.
func expectCommand(p *plan, a *args) action {
	when := ""
	if a.more() && (a.words[0] == "now" || a.words[0] == "still") {
		when = a.word("")
	}
	assert := p.assertion(a)
	return func(ctx context.Context, r *run) error {
		switch when {
		case "now":
			return assert(ctx, r)
		case "still":
			for end := time.Now().Add(stillFor); time.Now().Before(end) && clock.Slept(ctx, stillFor/5); {
				if err := assert(ctx, r); refuted(err) {
					return err
				}
			}
		}
		return r.eventually(ctx, func() error { return assert(ctx, r) })
	}
}

// refuted tells a no from a read that raced with a change.
func refuted(err error) bool { return errors.As(err, new(mismatch)) || errors.Is(err, errAbsent) }

// alwaysCommand watches an assertion from now to the end.
func alwaysCommand(p *plan, a *args) action {
	text := strings.Join(a.words, " ")
	assert := p.assertion(a)
	return func(ctx context.Context, r *run) error {
		if err := assert(ctx, r); err != nil {
			return err
		}
		// The watch has a run of its own, which later steps do not change under it.
		view := &run{daemon: r.daemon, sides: r.sides, jobs: slices.Clone(r.jobs), job: r.job}
		r.watches = append(r.watches, r.background(ctx, func(ctx context.Context) error {
			for clock.Slept(ctx, watchPeriod) {
				if err := assert(ctx, view); refuted(err) {
					return fmt.Errorf("always %s: %w", text, err)
				}
			}
			return nil
		}))
		return nil
	}
}

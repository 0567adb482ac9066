package scenario

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// usersPrefix starts the names of the slots and publications that a script makes itself.
const usersPrefix = "my_"

// cdcVerdict is how every scenario from a server ends.
func cdcVerdict(ctx context.Context, r *run) error {
	if err := errors.Join(r.stopChaos(), r.stopWriter()); err != nil {
		return err
	}
	for _, do := range []action{awaitFaults, syncCDC, checkTableCopies, emptyLedger, awaitTidyTarget, deleteJobs, awaitTidySource} {
		if err := do(ctx, r); err != nil {
			return err
		}
	}
	if err := r.daemon.stop(); err != nil {
		return err
	} else if strings.Contains(r.daemon.log.String(), r.cdc.secret) {
		return errors.New("the daemon logged the source's password")
	}
	return nil
}

// syncCDC waits until each job says that it is healthy and has no lag, and takes them at
// their word: the target has to equal the source at that moment. Only what the source's log
// does not show may come later.
func syncCDC(ctx context.Context, r *run) error {
	if r.writer != nil || r.cdc.chaos != nil {
		return errors.New("stop the writer and the chaos first")
	}
	var wrong error
	err := r.eventually(ctx, func() error {
		for _, j := range r.jobs {
			if err := r.noLag(ctx, j); err != nil {
				return fmt.Errorf("job %s: %w", j.name, err)
			}
		}
		if wrong = r.compareCDC(ctx); r.cdc.unlogged {
			return wrong
		}
		return nil
	})
	if r.cdc.unlogged = false; err == nil && wrong != nil {
		return fmt.Errorf("the job says that it has caught up, but %w", wrong)
	}
	return err
}

func (r *run) noLag(ctx context.Context, j *job) error {
	if j.phase != running {
		return nil
	}
	s, err := r.status(ctx, j)
	if err != nil {
		return err
	}
	var reply struct {
		Lag *float64 `json:"lag_seconds"`
	}
	switch err := json.Unmarshal([]byte(s.raw), &reply); {
	case err != nil || s.Health == "finished":
		return err
	case s.Error != nil:
		return fmt.Errorf("it is %s, with the error %s", s.Health, s.Error.Message)
	case s.Health != "streaming" && (s.Health != "degraded" || !r.degraded):
		return fmt.Errorf("it is %s", s.Health)
	case reply.Lag == nil:
		return errors.New("its lag is unknown")
	case *reply.Lag > 0:
		return fmt.Errorf("it is %gs behind", *reply.Lag)
	}
	return nil
}

func checkTableCopies(ctx context.Context, r *run) error {
	for _, j := range r.jobs {
		if j.phase == deleted {
			continue
		}
		s, err := r.status(ctx, j)
		if err != nil {
			return err
		} else if err := r.copies.check(s.Copies); err != nil {
			return err
		}
	}
	return nil
}

func awaitTidyTarget(ctx context.Context, r *run) error {
	if len(r.jobs) == 0 {
		return nil
	}
	return r.eventually(ctx, func() error {
		names, err := r.targetNames(ctx)
		if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, ownPrefix) }); i >= 0 {
			return fmt.Errorf("the table %s is left", names[i])
		}
		return cmp.Or(err, r.sides[target].allEnded(ctx, "TRANSACTION", ` WHERE label LIKE "%"`, "TransactionStatus"))
	})
}

func deleteJobs(ctx context.Context, r *run) (err error) {
	for _, j := range r.jobs {
		if j.phase != deleted {
			err = errors.Join(err, r.route(ctx, j, "/delete", nil))
		}
	}
	return err
}

// awaitTidySource also runs if every job was refused, which must have left nothing either.
func awaitTidySource(ctx context.Context, r *run) error {
	return r.eventually(ctx, func() (err error) {
		for what, list := range map[string]func(context.Context) ([]string, error){
			"readers": r.cdc.readers, "slots": r.cdc.slots, "publications": r.cdc.publications,
		} {
			names, failure := list(ctx)
			if names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, usersPrefix) }); len(names) > 0 {
				failure = fmt.Errorf("the jobs are deleted, and the source still has the %s %q", what, names)
			}
			err = errors.Join(err, failure)
		}
		return err
	})
}

// exceptCommand names all that the oracle leaves out from now on, on both sides.
func exceptCommand(_ *plan, a *args) action {
	patterns := a.rest()
	return func(_ context.Context, r *run) error { r.cdc.except = patterns; return nil }
}

// followTableCommand tells the oracle that a table has another name on the target.
func followTableCommand(_ *plan, a *args) action {
	table, name := a.word("a table"), a.word("its name on the target")
	return func(_ context.Context, r *run) error { r.cdc.targets[table] = name; return nil }
}

func allowDegradedCommand(_ *plan, a *args) action {
	degraded := a.oneOf("degraded", "nothing") == "degraded"
	return func(_ context.Context, r *run) error { r.degraded = degraded; return nil }
}

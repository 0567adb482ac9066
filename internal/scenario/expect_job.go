package scenario

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

// onStatus makes a check of the job's status.
func onStatus(look func(*status) (any, bool)) check {
	return func(ctx context.Context, r *run) (any, bool, error) {
		s, err := r.status(ctx, r.job)
		if err != nil {
			return nil, false, err
		}
		saw, ok := look(s)
		return saw, ok, nil
	}
}

func healthCheck(_ *plan, a *args) check {
	want := a.oneOf("copying", "streaming", "repairing", "degraded", "stalled", "paused", "stopped", "finished", "delayed", "at_mark")
	return onStatus(func(s *status) (any, bool) { return s.Health, s.Health == want })
}

// stateCheck wants a table in a state, and with a pattern, for a matching cause.
func stateCheck(_ *plan, a *args) check {
	name, cause := a.word("a table"), anyCall
	want := a.oneOf("copying", "streaming", "repairing", "awaiting_approval", "halted", "gone", "not_replicated", "copied")
	if a.more() {
		cause = a.pattern()
	}
	return onStatus(func(s *status) (any, bool) {
		for _, t := range s.Tables {
			if t.Name == name && t.State == want && cause.MatchString(t.Cause) {
				return t, true
			}
		}
		return s.Tables, false
	})
}

// errorCheck wants a matching error, with its time. A table's cause will do too.
func errorCheck(_ *plan, a *args) check {
	want := a.pattern()
	return onStatus(func(s *status) (any, bool) {
		for _, t := range s.Tables {
			if t.Cause != "" && want.MatchString(t.Cause) {
				return t, true
			}
		}
		return s.Error, s.Error != nil && s.Error.Since != "" && want.MatchString(s.Error.Message)
	})
}

// eventCheck searches each event, written as "kind table: message".
func eventCheck(_ *plan, a *args) check {
	want := a.pattern()
	return onStatus(func(s *status) (any, bool) {
		var lines []string
		for _, e := range s.Events {
			lines = append(lines, e.Kind+" "+e.Table+": "+e.Message)
		}
		return strings.Join(lines, "\n"), slices.ContainsFunc(lines, want.MatchString)
	})
}

func copiesCheck(_ *plan, a *args) check {
	want := a.copyBounds()
	return onStatus(func(s *status) (any, bool) { return fmt.Sprintf("%+v", s.Copies), want.check(s.Copies) == nil })
}

// causesCheck wants the cause of every recopy among the job's events to match. A repair makes
// the target right, so this is where it shows that the job had first got it wrong.
func causesCheck(_ *plan, a *args) check {
	want := a.pattern()
	return onStatus(func(s *status) (any, bool) {
		for _, e := range s.Events {
			if strings.HasSuffix(e.Kind, "_recopy") && !want.MatchString(e.Message) {
				return e, false
			}
		}
		return "no other cause", true
	})
}

// lagCheck wants /get_lag to succeed with that lag.
func lagCheck(_ *plan, a *args) check {
	want := a.count()
	return func(ctx context.Context, r *run) (any, bool, error) {
		lag, err := r.lag(ctx, r.job)
		if errors.Is(err, errRefused) {
			return err, false, nil
		}
		return lag, want.holds(lag), err
	}
}

// progressCheck compares two numbers of /job_progress.
func progressCheck(_ *plan, a *args) check {
	left, operator, right := a.word("a key"), a.oneOf(">", "="), a.word("a key")
	return func(ctx context.Context, r *run) (any, bool, error) {
		p, err := r.progress(ctx, r.job)
		return p, p[right] != 0 && (operator == ">" && p[left] > p[right] || operator == "=" && p[left] == p[right]), err
	}
}

// replyCheck searches the reply of a route. It is sent the job's name, or else gets a GET.
func replyCheck(_ *plan, a *args) check {
	path, want := a.word("a route"), a.pattern()
	return func(ctx context.Context, r *run) (any, bool, error) {
		var body []byte
		if r.job != nil && !strings.HasPrefix(path, "/api/") {
			body, _ = json.Marshal(map[string]string{"name": r.job.name}) // strings always encode
		}
		reply, err := r.daemon.request(ctx, path, body)
		return string(reply), want.Match(reply), err
	}
}

func callsCheck(_ *plan, a *args) check {
	on, pattern, want := a.side(), a.call(), a.count()
	return func(_ context.Context, r *run) (any, bool, error) {
		n := r.sides[on].calls(pattern, r.sides[on].counted, false)
		return n, want.holds(n), nil
	}
}

var stats = map[string]func(*agent.Stats) int{
	"tablets":          func(s *agent.Stats) int { return s.Tablets },
	"pending-txns":     func(s *agent.Stats) int { return s.PendingTxns },
	"downloaded-files": func(s *agent.Stats) int { return s.DownloadedFiles },
	"snapshots":        func(s *agent.Stats) int { return s.Snapshots },
	"binlog-downloads": func(s *agent.Stats) int { return s.BinlogDownloads },
	"failed-ingests":   func(s *agent.Stats) int { return s.FailedIngests },
	"loads":            func(s *agent.Stats) int { return s.Loads },
	"loaded-rows":      func(s *agent.Stats) int { return int(s.LoadedRows) },
	"failed-removals":  func(s *agent.Stats) int { return s.FailedRemovals },
}

// statCheck adds up one of the sandbox BEs' counters.
func statCheck(p *plan, a *args) check {
	on, get, want := a.side(), stats[a.oneOf(slices.Sorted(maps.Keys(stats))...)], a.count()
	where := p.selection(on, a)
	return func(ctx context.Context, r *run) (any, bool, error) {
		var n int
		err := where.each(ctx, r, func(be agent.Client, scope agent.Scope) error {
			s, err := be.Stats(ctx, scope)
			n += get(s)
			return err
		})
		return n, want.holds(n), err
	}
}

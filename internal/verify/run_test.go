package verify

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
)

// A script is a Comparer whose units are named like "table/part", and take a second each.
type script struct {
	unable
	units    string
	outcomes map[string]Outcome
	failures map[string]int
	asked    []string
}

func (s *script) Units(_ context.Context, request job.VerifyRequest) (units []Unit, _ error) {
	for name := range strings.FieldsSeq(s.units) {
		if table, part, _ := strings.Cut(name, "/"); request.Selects(table) {
			units = append(units, Unit{Table: table, Part: part, Handle: name})
		}
	}
	return units, nil
}

func (s *script) Compare(ctx context.Context, u Unit, _ job.Depth) (Outcome, error) {
	name := u.Handle.(string)
	if s.asked = append(s.asked, name); s.failures[name] > 0 {
		s.failures[name]--
		return Outcome{}, errors.New("no answer")
	}
	return s.outcomes[name], clock.Sleep(ctx, time.Second)
}

func differs() Outcome { return Differs(job.DiffersInRows, "other values") }

func TestVerdicts(t *testing.T) {
	opaque := Outcome{Omissions: []job.Omission{{Reason: "opaque", Lasting: true}}}
	for name, c := range map[string]struct {
		script
		verdict   job.Verdict
		omissions int
		sound     bool
	}{
		"equal":                {script{}, job.Equal, 0, true},
		"a passing failure":    {script{failures: map[string]int{"a/1": attempts - 1}}, job.Equal, 0, true},
		"a lasting failure":    {script{failures: map[string]int{"a/1": attempts}}, job.Unknown, 1, false},
		"an opaque column":     {script{outcomes: map[string]Outcome{"a/1": opaque, "a/2": opaque}}, job.Unknown, 1, true},
		"a difference as well": {script{outcomes: map[string]Outcome{"a/1": Omitted("busy"), "a/2": differs()}}, job.Different, 1, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			c.units = "a/1 a/2"
			v := Once(t.Context(), &c.script, job.VerifyRequest{}, nil)
			if v.Verdict != c.verdict || len(v.NotVerified) != c.omissions || v.Sound() != c.sound || v.Done != 2 {
				t.Errorf("%s: %+v", name, v)
			}
		})
	}
}

func TestWhatWasNotComparedIsNotEqual(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if v := Once(t.Context(), Unable(errors.New("down")), job.VerifyRequest{}, nil); v.Verdict != job.Unknown || v.Error != "down" {
			t.Errorf("with no units: %+v", v)
		}
		if v := Once(t.Context(), &script{units: "a b"}, job.VerifyRequest{Tables: []string{"a", "c*"}}, nil); v.Verdict != job.Unknown || len(v.NotVerified) != 1 {
			t.Errorf("with no unit for one pattern: %+v", v)
		}
		ctx, cancel := context.WithCancel(t.Context())
		v := Once(ctx, &script{units: "a b"}, job.VerifyRequest{}, func(job.Verification) { cancel() })
		if v.Verdict != job.Unknown || v.Phase != job.PhaseCancelled || v.Done != 1 {
			t.Errorf("cancelled: %+v", v)
		}
	})
}

func TestLoadLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := Once(t.Context(), &script{units: "a b c"}, job.VerifyRequest{Load: 10}, nil)
		if took := v.Ended.Sub(v.Started); took != 21*time.Second {
			t.Errorf("three units of a second, with a rest of nine between them, took %s", took)
		}
	})
}

func TestResume(t *testing.T) {
	for units, want := range map[string]struct {
		asked string
		kept  int
	}{
		"a/1 b/1 b/2 c/1": {"b/2 c/1", 2},
		"a/1 b/7 b/8 c/1": {"b/7 b/8 c/1", 1}, // b was cut anew
		"a/1 c/1":         {"a/1 c/1", 1},     // b is gone, and with it the place
		"b/1 c/1":         {"c/1", 2},
		"a/1 ac/1 b/1":    {"a/1 ac/1 b/1", 0}, // c was renamed
	} {
		synctest.Test(t, func(t *testing.T) {
			v, s := newRun(1, job.ByOperator, job.VerifyRequest{}, time.Now()), &script{units: units}
			v.enter(Unit{Table: "a", Part: "1"}, differs())
			v.enter(Unit{Table: "b", Part: "1"}, differs())
			err := v.walk(t.Context(), s, v.list(t.Context(), s), func(Unit, Outcome) error { return nil })
			if err != nil || !slices.Equal(s.asked, strings.Fields(want.asked)) || len(v.Differences) != want.kept || v.Done != v.Total {
				t.Errorf("%s: asked %v, and has %+v: %v", units, s.asked, v, err)
			}
		})
	}
}

func TestADifferenceStandsUntilItIsDisproved(t *testing.T) {
	u := Unit{Table: "a", Part: "1", Copy: "first"}
	for name, c := range map[string]struct {
		then   func(*Record)
		stands bool
	}{
		"equal":             {func(r *Record) { r.learn(u, job.DepthChecksums, Outcome{}) }, false},
		"equal counts":      {func(r *Record) { r.learn(u, job.DepthCounts, Outcome{}) }, true},
		"no duplicates":     {func(r *Record) { r.learn(u, job.DepthKeys, Outcome{}) }, true},
		"not verified":      {func(r *Record) { r.learn(u, job.DepthChecksums, Omitted("busy")) }, true},
		"another partition": {func(r *Record) { r.learn(Unit{Table: "a", Part: "2"}, job.DepthChecksums, Outcome{}) }, true},
		"the same copy":     {func(r *Record) { r.forgetRecopied([]Unit{u}) }, true},
		"a new copy":        {func(r *Record) { r.forgetRecopied([]Unit{{Table: "a", Part: "1", Copy: "second"}}) }, false},
	} {
		v, found := newRun(1, job.ByOperator, job.VerifyRequest{}, time.Now()), differs()
		r := &Record{Runs: map[job.Origin]*run{v.Origin: v}}
		v.enter(u, found)
		r.learn(u, job.DepthChecksums, found)
		c.then(r)
		status := job.Status{Health: job.HealthStreaming}
		if r.Qualify(&status); (status.Health == job.HealthDegraded) != c.stands {
			t.Errorf("after %s the job is %s", name, status.Health)
		}
	}
}

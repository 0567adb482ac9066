package cdc

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/plan"
	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/doris"
)

const (
	surveyTimeout = 5 * time.Minute
	// surveyShare keeps routine surveys to a fiftieth of the time, if that leaves them at most
	// longestPause intervals apart. Those that are owed may take half.
	surveyShare  = 50
	longestPause = 4
	owedPause    = 100 * time.Millisecond
)

// A survey is the source's catalog, which waits for the stream to get to its moment.
// That finds the tables which are new to the job, and the changes which the log has left out.
type survey struct {
	tables []*source.Table
	at     source.Position
}

// takeSurvey holds the stream up meanwhile, so that it cannot pass the survey's position.
func (s *session) takeSurvey(ctx context.Context) error {
	due := s.nextSurvey
	if s.state.OwesSurvey() {
		due = s.owedSurvey
	} else if !s.state.Streams() {
		return nil
	}
	began := time.Now()
	if s.survey != nil || began.Before(due) {
		return nil
	}
	defer s.monitor.wait("the source to describe its tables")()
	asking, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	tables, at, err := s.source.Survey(asking)
	missing, unlisted := s.missingTables(asking)
	took := time.Since(began)
	pause := min(surveyShare*took, longestPause*s.spec.ReconcileInterval)
	s.owedSurvey = time.Now().Add(max(owedPause, took))
	s.nextSurvey = time.Now().Add(max(s.spec.ReconcileInterval, pause))
	if err == nil {
		s.survey = &survey{tables, at}
	}
	if errors.Is(unlisted, doris.ErrNoDatabase) {
		return errAgain
	} else if err = cmp.Or(err, unlisted); err != nil {
		s.owedSurvey = time.Now().Add(max(took, s.fail(ctx, surveys, err)))
		if s.nextSurvey = time.Now().Add(pause); s.nextSurvey.Before(s.owedSurvey) {
			s.nextSurvey = s.owedSurvey
		}
		return nil
	}
	if s.monitor.succeed(surveys); len(missing) == 0 {
		return nil
	}
	return s.alter(ctx, func() { s.vanish(missing) })
}

// missingTables returns the job's tables that someone has dropped or renamed on the target, which
// no load would notice while their source is idle. With doris.ErrNoDatabase that is all.
func (s *session) missingTables(ctx context.Context) (map[string]*plan.Table, error) {
	objects, unlisted := s.target.Objects(ctx, s.spec.Target.Database)
	if unlisted != nil && !errors.Is(unlisted, doris.ErrNoDatabase) {
		return nil, unlisted
	}
	missing := map[string]*plan.Table{}
	for _, t := range s.state.Tables {
		if t.Live == nil || objects[t.Live.Name] != 0 {
			continue
		}
		// Doris may list it in lower case.
		if info, err := s.target.Describe(ctx, s.spec.Target.Database, t.Live.Name); err != nil {
			return nil, err
		} else if info == nil {
			missing[t.Live.Name] = t
		}
	}
	return missing, unlisted
}

func (s *session) vanish(missing map[string]*plan.Table) {
	for name, t := range missing {
		s.state.Vanish(t, name)
	}
}

// surveyIsIn reports whether a page takes the stream to the survey's position.
func (s *session) surveyIsIn(page *source.Page) bool {
	for _, e := range slices.Backward(page.Events) {
		if e.Position != "" {
			return s.source.Reached(e.Position, s.survey.at)
		}
	}
	return false
}

// compareSurvey acts on a survey once the stream is there. The reader has run ahead with the
// old definitions, so any difference costs a new one.
func (s *session) compareSurvey(ctx context.Context) error {
	taken := s.survey
	if taken == nil || s.state.Streams() && !s.source.Reached(s.cursor.position, taken.at) {
		return nil
	}
	s.survey = nil
	changes := s.source.Relate(s.state.Known(), taken.tables)
	if len(changes) == 0 && !s.state.OwesSurvey() {
		return nil
	}
	if len(changes) > 0 {
		s.cursor.torn = true
		s.parkReader()
	}
	if err := s.alter(ctx, func() { s.state.Survey(changes) }); err != nil || s.reader != nil {
		return err
	}
	return s.claimReader(ctx)
}

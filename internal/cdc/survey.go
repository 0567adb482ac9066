package cdc

import (
	"context"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

const (
	surveyTimeout = 5 * time.Minute
	// surveyShare keeps routine surveys to a fiftieth of the time, and those that are owed to half.
	surveyShare = 50
	owedPause   = 100 * time.Millisecond
)

// A survey is the source's catalog, which waits for the stream to get to its moment.
// That finds the tables which are new to the job, and the changes which the log has left out.
type survey struct {
	tables []*source.Table
	at     source.Position
}

// takeSurvey holds the stream up meanwhile, so that it cannot pass the survey's position.
func (s *session) takeSurvey(ctx context.Context) {
	due := s.nextSurvey
	if s.state.OwesSurvey() {
		due = s.owedSurvey
	} else if !s.state.Streams() {
		return
	}
	began := time.Now()
	if s.survey != nil || began.Before(due) {
		return
	}
	defer s.monitor.wait("the source to describe its tables")()
	asking, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	tables, at, err := s.source.Survey(asking)
	took := time.Since(began)
	s.owedSurvey = time.Now().Add(max(owedPause, took))
	s.nextSurvey = time.Now().Add(max(s.spec.ReconcileInterval, surveyShare*took))
	if err != nil {
		s.nextSurvey = time.Now().Add(max(took, s.fail(ctx, surveys, err)))
		s.owedSurvey = s.nextSurvey
		return
	}
	s.survey = &survey{tables, at}
	s.monitor.succeed(surveys)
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

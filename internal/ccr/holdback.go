package ccr

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
)

// released returns the queued records that may be applied now, or else when to look again.
func (s *session) released() ([]binlog.Record, time.Time) {
	return s.state.Release(s.reader.queue, s.reader.atTip, s.undated)
}

// readError is what follows an empty queue. A job at its mark needs no more of the binlog,
// and may stay there for longer than the source keeps that.
func (s *session) readError() error {
	_, expired := errors.AsType[*doris.ExpiredError](s.reader.err)
	if len(s.reader.queue) > 0 || expired && s.state.AtMark() && s.state.Cursor() == s.state.Position {
		return nil
	}
	return s.reader.err
}

// notePresent stores what a job that holds back will need of the source as it is now, and may
// no longer find there when its time has come: where the tablets are, and the views.
func (s *session) notePresent(ctx context.Context) error {
	if !s.spec.HoldsBack() {
		if s.reader.caughtUp() {
			s.state.ForgetOrigins()
		}
		return nil
	}
	catalog, err := s.listSource(ctx)
	if err != nil {
		return err
	} else if err := s.sameDatabase(catalog.DatabaseID); err != nil {
		return err
	}
	views, err := s.currentViews(ctx)
	if err != nil {
		return err
	}
	tip, err := s.source.Tip(ctx, s.spec.Source.Database, s.state.Position)
	if err != nil {
		return err
	}
	if s.state.NoteOrigins(catalog, tip); views != nil {
		s.state.NoteViews(views, tip)
	}
	return nil
}

// currentViews returns nil if there is nothing to note, or a view has gone while it was read.
func (s *session) currentViews(ctx context.Context) (map[string]doris.View, error) {
	if s.spec.IsTableJob() || s.state.InFullCopy {
		return nil, nil
	}
	objects, err := s.source.Objects(ctx, s.spec.Source.Database)
	if err != nil {
		return nil, err
	}
	views := map[string]doris.View{}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(definitionsAtOnce)
	for name, kind := range objects {
		if kind == doris.ViewObject && s.state.TargetName(name) != "" {
			group.Go(func() error {
				view, err := s.source.View(ctx, s.spec.Source.Database, name)
				if err != nil && !doris.Passing(err) && !errors.Is(err, doris.ErrNoTable) {
					view, err = doris.View{}, nil // it cannot be read, which sourceView will say
				}
				mu.Lock()
				defer mu.Unlock()
				views[name] = view
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, unless(doris.ErrNoTable, err)
	}
	return views, nil
}

// sourceObjects lists the source, with the views of the job's own moment.
func (s *session) sourceObjects(ctx context.Context) (map[string]doris.ObjectKind, error) {
	objects, err := s.source.Objects(ctx, s.spec.Source.Database)
	if views, past := s.state.PastViews(); past {
		maps.DeleteFunc(objects, func(_ string, kind doris.ObjectKind) bool { return kind == doris.ViewObject })
		for name := range views {
			objects[name] = doris.ViewObject
		}
	}
	return objects, err
}

func (s *session) sourceView(ctx context.Context, name string) (doris.View, error) {
	views, past := s.state.PastViews()
	if !past {
		return s.source.View(ctx, s.spec.Source.Database, name)
	} else if view := views[name]; view.Query != "" {
		return view, nil
	}
	return doris.View{}, errors.New("the view's definition could not be read at the source")
}

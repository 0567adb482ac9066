package ccr

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
)

// syncViews gives the target the source's current views. It waits until the job has caught
// up, so that the tables which they read are there. Each statement is safe to repeat.
func (s *session) syncViews(ctx context.Context) error {
	if !s.state.ViewsDue || s.state.Copying() || len(s.reader.queue) > 0 && !s.state.InFullCopy {
		return nil
	}
	source, err := s.source.Objects(ctx, s.spec.Source.Database)
	if err != nil {
		return err
	}
	maps.DeleteFunc(source, func(name string, _ doris.ObjectKind) bool { return !s.state.TakesView(name) })
	if len(source)+len(s.state.Views) > 0 {
		target, err := s.target.Objects(ctx, s.spec.Target.Database)
		if err != nil {
			return err
		}
		if err := s.dropViews(ctx, source, target); err != nil {
			return err
		}
		if err := s.listExternalTables(ctx, source); err != nil {
			return err
		}
		if err := s.createViews(ctx, source, target); err != nil {
			return err
		}
	}
	s.state.ViewsDue = false
	return nil
}

func (s *session) dropViews(ctx context.Context, source, target map[string]doris.ObjectKind) error {
	for name, v := range s.state.Views {
		if source[name] == doris.ViewObject || source[name] == doris.TableObject && !v.Created {
			continue
		}
		if v.Created && !v.Halted && target[name] == doris.ViewObject {
			if err := s.sendView(ctx, "DROP VIEW IF EXISTS "+doris.Name(s.spec.Target.Database, name)); err != nil {
				return err
			}
		}
		s.state.DropView(name)
	}
	return nil
}

// listExternalTables names the tables that are neither tracked nor OLAP tables which the
// job has yet to read about.
func (s *session) listExternalTables(ctx context.Context, source map[string]doris.ObjectKind) error {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(source)), func(name string) bool {
		return source[name] != doris.TableObject || s.state.Views[name] != nil
	})
	if len(names) == 0 {
		return nil
	}
	catalog, err := s.source.TablesByName(ctx, s.spec.Source.Database, names...)
	if err != nil {
		return err
	}
	for _, name := range names {
		if catalog.Named(name) != nil {
			continue
		}
		if _, err := s.source.Definition(ctx, s.spec.Source.Database, name); err == nil {
			s.state.SetView(name, plan.View{Cause: "an external table has no rows in Doris; create it on the target"})
		}
	}
	return nil
}

// createViews goes over the views until a round gets no further, since one may read another.
func (s *session) createViews(ctx context.Context, source, target map[string]doris.ObjectKind) error {
	pending := slices.DeleteFunc(slices.Sorted(maps.Keys(source)), func(name string) bool { return source[name] != doris.ViewObject })
	for {
		var failed []string
		causes := map[string]error{}
		for _, name := range pending {
			if err := s.createView(ctx, name, target[name] == doris.ViewObject); doris.Passing(err) || ctx.Err() != nil {
				return err
			} else if err != nil {
				failed, causes[name] = append(failed, name), err
			}
		}
		if len(failed) < len(pending) {
			pending = failed
			continue
		}
		for name, cause := range causes {
			s.state.SetView(name, plan.View{Created: s.state.View(name).Created, Cause: cause.Error()})
		}
		return nil
	}
}

func (s *session) createView(ctx context.Context, name string, exists bool) error {
	view, err := s.source.View(ctx, s.spec.Source.Database, name)
	if err != nil {
		return err
	}
	known, onTarget := s.state.View(name), ""
	if exists {
		if onTarget, err = s.targetView(ctx, name); err != nil {
			return err
		}
	}
	switch {
	case known.Halted:
		return nil
	case known.Target != "" && known.Target != onTarget:
		known.Halted, known.Cause = true, "on the target, someone else changed or dropped the view; order a recopy to overwrite it"
		s.state.SetView(name, known)
		return nil
	case known.Source == plan.ViewDigest(view):
		return nil
	}

	moved, err := view.Moved(s.spec.Source.Database, s.spec.Target.Database)
	if err != nil {
		return err
	}
	s.state.SetView(name, plan.View{Created: true, Cause: known.Cause})
	if err := s.sendView(ctx, moved.CreateOrReplace(s.spec.Target.Database, name)); err != nil {
		return err
	}
	if onTarget, err = s.targetView(ctx, name); err != nil {
		return err
	}
	s.state.SetView(name, plan.View{Source: plan.ViewDigest(view), Target: onTarget, Created: true})
	return nil
}

func (s *session) targetView(ctx context.Context, name string) (string, error) {
	view, err := s.target.View(ctx, s.spec.Target.Database, name)
	return plan.ViewDigest(view), err
}

// sendView stores the state first, which also proves that the job is still ours.
func (s *session) sendView(ctx context.Context, statement string) error {
	if err := doris.CheckStatement(statement); err != nil {
		return err
	}
	if err := s.checkpoint(ctx, nil); err != nil {
		return errors.Join(err, doris.ErrTemporary) // it ends the session, and says nothing about the view
	}
	return s.target.Exec(ctx, statement)
}

package ccr

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/store"
)

// syncViews gives the target the source's views, after a record about one.
func (s *session) syncViews(ctx context.Context) error {
	if s.state.RipenViews(); !s.state.ViewsDue {
		return nil
	}
	return s.compareViews(ctx, func(names []string) []string { return names })
}

// auditViews finds the views that came or went with no record, and looks at some others in turn.
func (s *session) auditViews(ctx context.Context) error {
	if s.state.ViewsDue || s.spec.IsTableJob() {
		return nil
	}
	return s.compareViews(ctx, func(names []string) []string {
		start := max(0, slices.IndexFunc(names, func(name string) bool { return name > s.auditor.view }))
		if names = names[start:min(start+definitionsPerAudit, len(names))]; len(names) > 0 {
			s.auditor.view = names[len(names)-1]
		}
		return names
	})
}

// compareViews mends the views that are new, and those that choose picks of the others. It
// waits until the job has caught up, so that the tables which they read are there.
func (s *session) compareViews(ctx context.Context, choose func(sorted []string) []string) error {
	released, _ := s.released()
	if views, past := s.state.PastViews(); s.state.Copying() || len(released) > 0 && !s.state.InFullCopy || past && views == nil {
		return nil
	}
	source, err := s.sourceObjects(ctx)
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
		views := slices.DeleteFunc(slices.Sorted(maps.Keys(source)), func(name string) bool { return source[name] != doris.ViewObject })
		chosen := choose(slices.Clone(views))
		views = slices.DeleteFunc(views, func(name string) bool {
			_, picked := slices.BinarySearch(chosen, name)
			return !picked && s.state.Views[name] != nil
		})
		if err := s.createViews(ctx, s.outOfStep(ctx, views), target); err != nil {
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
			s.state.SetView(name, plan.View{Created: true}) // so that a successor takes its absence for our doing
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

// outOfStep reads views several at a time, and leaves out those that are as we left them on both sides.
func (s *session) outOfStep(ctx context.Context, names []string) []string {
	var group errgroup.Group
	group.SetLimit(definitionsAtOnce)
	for i, name := range names {
		if known := s.state.View(name); known.Target != "" {
			group.Go(func() error {
				view, sourceErr := s.sourceView(ctx, name)
				onTarget, err := s.targetView(ctx, name)
				if sourceErr == nil && err == nil && known.Source == plan.ViewDigest(view) && known.Target == onTarget {
					names[i] = ""
				}
				return nil // createView meets the failure again, and says what it means
			})
		}
	}
	_ = group.Wait()
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// createViews goes over the views until a round gets no further, since one may read another.
func (s *session) createViews(ctx context.Context, pending []string, target map[string]doris.ObjectKind) error {
	for {
		var failed []string
		causes := map[string]error{}
		for _, name := range pending {
			if err := s.createView(ctx, name, target[name] == doris.ViewObject); passing(err) || errors.Is(err, store.ErrFenced) || ctx.Err() != nil {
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
	view, err := s.sourceView(ctx, name)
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
	if exists && known.Target == "" && onTarget != plan.ViewDigest(moved) {
		if !s.state.MayOverwriteView(name) {
			s.state.SetView(name, plan.View{Halted: true, Cause: "the target has somebody else's view of this name; order a recopy to overwrite it"})
			return nil
		}
		if err := s.noteForeignView(ctx, name); err != nil {
			return err
		}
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

// noteForeignView keeps, in the job's events and log, a definition that is about to go.
func (s *session) noteForeignView(ctx context.Context, name string) error {
	view, err := s.target.View(ctx, s.spec.Target.Database, name)
	if err == nil {
		s.state.Note("view_displaced", name, "the view on the target gives way; it was: %s", view.CreateOrReplace(s.spec.Target.Database, name))
	} else if doris.Passing(err) {
		return err
	}
	return nil
}

// sendView needs an intent only as a fence: the statement is safe to repeat.
func (s *session) sendView(ctx context.Context, statement string) error {
	return s.perform(ctx, plan.Step{SQL: statement})
}

package ccr

import (
	"context"

	"github.com/dorisync/dorisync/internal/ccr/plan"
)

// align makes the target's names follow the source's, and puts finished copies in place.
func (s *session) align(ctx context.Context) error {
	if !s.state.Misaligned {
		return nil
	} else if err := s.endAbandonedInPlace(ctx); err != nil {
		return err
	}
	strangers, err := s.strangers(ctx)
	if err != nil {
		return err
	}
	for {
		step, ok := s.state.NextMove(strangers)
		if !ok {
			break
		}
		if step.ForeignView != "" {
			if err := s.noteForeignView(ctx, step.ForeignView); err != nil {
				return err
			}
		}
		if err := s.perform(ctx, step); err != nil {
			return err
		}
	}
	s.state.Misaligned = false
	if err := s.sweep(ctx, strangers); err != nil {
		return err
	}
	return s.disown(ctx)
}

func (s *session) strangers(ctx context.Context) (map[string]plan.Stranger, error) {
	objects, err := s.target.Objects(ctx, s.spec.Target.Database)
	if err != nil {
		return nil, err
	}
	strangers := s.state.Strangers(objects)
	if contested := s.state.Contested(strangers); contested != nil {
		catalog, err := s.target.TablesByName(ctx, s.spec.Target.Database, contested...)
		if err != nil {
			return nil, err
		}
		for id, t := range catalog.Tables {
			strangers[t.Name] = plan.Stranger{ID: id}
		}
	}
	return strangers, nil
}

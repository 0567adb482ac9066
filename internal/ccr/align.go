package ccr

import (
	"context"
	"strings"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
)

// align makes the target's names follow the source's, and puts finished copies in place.
func (s *session) align(ctx context.Context) error {
	if !s.state.Misaligned {
		return nil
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
		if err := s.perform(ctx, step); err != nil {
			return err
		}
	}
	s.state.Misaligned = false
	return s.sweep(ctx, strangers)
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

// sweep drops the job's staging tables that no copy will use.
func (s *session) sweep(ctx context.Context, strangers map[string]plan.Stranger) error {
names:
	for name := range strangers {
		if !strings.HasPrefix(name, plan.StagePrefix(s.job)) || s.state.Displaced[name] != "" {
			continue
		}
		for number := range s.copies {
			if strings.HasPrefix(name, stagePrefix(s.job, number)) {
				continue names
			}
		}
		// The name was listed before this write, so if that passes, it is no successor's.
		if err := s.checkpoint(ctx, nil); err != nil {
			return err
		}
		if err := s.target.Exec(ctx, "DROP TABLE IF EXISTS "+doris.Name(s.spec.Target.Database, name)+" FORCE"); err != nil {
			return err
		}
	}
	return nil
}

package fleet

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

const (
	pollEvery = 250 * time.Millisecond
	// stagger spaces the starts of many jobs, each of which asks the store and both clusters.
	stagger = 2 * time.Millisecond
)

// A poller makes the node's workers follow the store.
type poller struct {
	*Node
	digest     [2]string
	placements []store.Placement
	moves      sync.WaitGroup
}

func (p *poller) run() {
	defer p.moves.Wait()
	for failing := false; clock.Slept(p.life, pollEvery); {
		ctx, cancel := context.WithTimeout(p.life, DefaultLease)
		err := p.round(ctx)
		cancel()
		if errors.Is(err, store.ErrNewerFormat) {
			p.end(err)
		} else if err != nil && !failing && p.life.Err() == nil {
			p.log.Warn("cannot poll the store", "error", err)
		}
		failing = err != nil
	}
}

// round starts a move for each job that is not as it should be on this node.
func (p *poller) round(ctx context.Context) error {
	survey, err := p.store.Survey(ctx)
	if err != nil {
		return err
	}
	if survey.Digest != p.digest {
		placements, err := p.store.Placements(ctx)
		if err != nil {
			return err
		}
		p.digest, p.placements = survey.Digest, placements
	}
	me, nodes, t := p.self.Name, living(survey), p.term.Load()
	if member := t.Err() == nil && slices.Contains(nodes, me); !member {
		return nil
	}

	workers := p.workers()
	for i, home := range share(p.placements, nodes) {
		at := p.placements[i]
		w := workers[at.Name]
		delete(workers, at.Name)
		// A job is taken from a dead node. A live one gives it, having settled its step.
		switch adopt := home == me && !slices.Contains(nodes, at.Node) && time.Now().After(t.adoptFrom); {
		case at.Node == me && home != me && p.borrowed.Load() == 0:
			p.move(t, at, home)
		case at.Node == me && !w.serves(at.Tenure), adopt:
			p.move(t, at, me)
		case at.Node != me && w != nil:
			p.move(t, at, "")
		}
	}
	for name := range workers {
		p.move(t, store.Placement{Name: name}, "")
	}
	return nil
}

func living(survey store.Survey) (names []string) {
	for _, node := range survey.Nodes {
		if node.Alive {
			names = append(names, node.Name)
		}
	}
	return names
}

// move runs reseat in the background. A seat that is busy waits for a later round.
func (p *poller) move(t *term, at store.Placement, to string) {
	s, leave := p.trySeat(at.Name)
	if s == nil {
		return
	}
	p.moves.Go(func() {
		defer leave()
		if err := p.reseat(t, s, at, to); err != nil && t.Err() == nil && !errors.Is(err, store.ErrFenced) {
			p.log.Warn("cannot start or hand over the job yet", "job", at.Name, "error", err)
		}
	})
	clock.Slept(t, stagger)
}

// reseat stops a worker whose epoch has ended. If the job still stands where the round saw
// it, it also puts it on the node to, unless that is empty.
func (n *Node) reseat(ctx context.Context, s *seat, at store.Placement, to string) error {
	j, err := n.store.Get(ctx, at.Name)
	if err != nil && !errors.Is(err, job.ErrNotFound) {
		return err
	}
	serving := s.worker.Load().serves(tenure(j))
	if to == "" || tenure(j) != at.Tenure || serving && to == n.self.Name {
		if !serving {
			s.vacate()
		}
		return nil
	}
	s.worker.Load().stop()
	j.Node = to
	if j, err = n.store.Claim(ctx, j); err != nil {
		return err
	}
	if n.store.Shared() && at.Node != to {
		n.log.Info("the job moves", "job", at.Name, "from", at.Node, "to", to)
	}
	n.run(s, j)
	return nil
}

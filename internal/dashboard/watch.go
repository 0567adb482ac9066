package dashboard

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/dorisync/dorisync/internal/job"
)

// What viewers can cost a daemon and its sources, however many they are. docs/dashboard.md states these.
const (
	// After reading the store, a Watch rests for restFactor times as long as that took, within these bounds.
	shortestRest, longestRest = 2 * time.Second, 20 * time.Second
	restFactor                = 5

	// unwatchedEvery is how often it reads with no viewer, so that the charts show what came before an alert.
	unwatchedEvery = time.Minute
	// With more jobs than mostCharted, each one's samples would be too far apart for a chart. It then
	// only looks, every recountEvery, whether they have become fewer.
	mostCharted, recountEvery = 5 * maxAsking, time.Hour

	askEvery  = 10 * time.Second // the least time between two questions about one job's lag
	maxAsking = 32               // questions that one reading starts, and that may be open

	answerPatience = time.Second // how long an overview waits for their answers
	readPatience   = time.Minute
)

// Jobs is what a Watch needs of a node.
type Jobs interface {
	// List must not ask any source unless lag is set.
	List(ctx context.Context, lag bool) ([]job.Status, error)
	Describe(ctx context.Context, name string) (job.Status, error)
	Life() context.Context
}

// A Watch shares one view of the jobs among all viewers.
type Watch struct {
	jobs    Jobs
	reading singleflight.Group

	mu     sync.Mutex
	latest Overview
	lasts  time.Time // until when latest is handed out
	tracks map[string]*track
	asking int
}

// Overview is every job's line, the worst first. Its lines are shared, and must not be changed.
type Overview struct {
	AsOf time.Time `json:"as_of"`
	Jobs []Line    `json:"jobs"`
}

// Detail is all that the page shows of one job.
type Detail struct {
	Line    Line       `json:"line"`
	Status  job.Status `json:"status"`
	History []Sample   `json:"history"`
}

// NewWatch returns a Watch that works for as long as the node lives.
func NewWatch(jobs Jobs) *Watch {
	w := &Watch{jobs: jobs, tracks: map[string]*track{}}
	go w.keepSampling(jobs.Life())
	return w
}

func (w *Watch) keepSampling(ctx context.Context) {
	for ticker := time.NewTicker(unwatchedEvery); ; {
		select {
		case <-ticker.C:
			seen, _ := w.Overview(ctx) // a store that fails leaves a gap, and its node logs that
			if len(seen.Jobs) > mostCharted {
				ticker.Reset(recountEvery)
			} else {
				ticker.Reset(unwatchedEvery)
			}
		case <-ctx.Done():
			return
		}
	}
}

// Overview returns the latest one, or makes a new one if that is due.
func (w *Watch) Overview(ctx context.Context) (Overview, error) {
	select {
	case result := <-w.reading.DoChan("", func() (any, error) { return w.read() }):
		return result.Val.(Overview), result.Err
	case <-ctx.Done():
		return Overview{}, context.Cause(ctx)
	}
}

// read goes on when its viewer leaves, since others may wait for it.
func (w *Watch) read() (Overview, error) {
	began := time.Now()
	w.mu.Lock()
	latest, lasts := w.latest, w.lasts
	w.mu.Unlock()
	if began.Before(lasts) {
		return latest, nil
	}
	ctx, cancel := context.WithTimeout(w.jobs.Life(), readPatience)
	defer cancel()
	statuses, err := w.jobs.List(ctx, false)
	if err != nil {
		return Overview{}, err
	}
	rest := min(max(shortestRest, restFactor*time.Since(began)), longestRest)
	w.askAbout(w.due(statuses))

	w.mu.Lock()
	defer w.mu.Unlock()
	lapse := time.Minute + time.Duration(len(statuses))*time.Second/2 // more jobs take longer to get round
	lines := make([]Line, len(statuses))
	for i, s := range statuses {
		lines[i] = w.track(s.Name).line(s, lapse)
	}
	slices.SortFunc(lines, compareLines)
	w.latest, w.lasts = Overview{AsOf: began.UTC(), Jobs: lines}, time.Now().Add(rest)
	return w.latest, nil
}

// due forgets the jobs that are gone, and picks those whose sources have been left alone for longest.
func (w *Watch) due(statuses []job.Status) (names []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	exists := map[string]bool{}
	for _, s := range statuses {
		exists[s.Name] = true
		if s.Health != job.HealthStopped && s.Health != job.HealthFinished && time.Since(w.track(s.Name).asked) >= askEvery {
			names = append(names, s.Name)
		}
	}
	maps.DeleteFunc(w.tracks, func(name string, _ *track) bool { return !exists[name] })
	slices.SortStableFunc(names, func(a, b string) int { return w.tracks[a].asked.Compare(w.tracks[b].asked) })
	names = names[:min(len(names), maxAsking-w.asking)]
	for _, name := range names {
		w.tracks[name].asked = time.Now()
	}
	w.asking += len(names)
	return names
}

// askAbout measures these jobs' lags. An answer that is late shows in a later overview.
func (w *Watch) askAbout(names []string) {
	answered := make(chan struct{}, len(names))
	for _, name := range names {
		go func() {
			ctx, cancel := context.WithTimeout(w.jobs.Life(), readPatience)
			defer cancel()
			_, _ = w.Detail(ctx, name) // its lag stays unknown, and a store that fails shows in the next List
			w.mu.Lock()
			w.asking--
			w.mu.Unlock()
			answered <- struct{}{}
		}()
	}
	impatient := time.After(answerPatience)
	for range names {
		select {
		case <-answered:
		case <-impatient:
			return
		}
	}
}

// Detail describes a job as it is now, for which it asks its source.
func (w *Watch) Detail(ctx context.Context, name string) (Detail, error) {
	status, err := w.jobs.Describe(ctx, name)
	if err != nil {
		return Detail{}, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.track(name)
	t.record(status)
	return Detail{Line: lineOf(status, t.answered), Status: status, History: slices.Clone(t.history)}, nil
}

func (w *Watch) track(name string) *track {
	if w.tracks[name] == nil {
		w.tracks[name] = &track{}
	}
	return w.tracks[name]
}

package be

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/tablet"
)

// A replica may get a version a moment after the quorum has made it visible.
const readPatience = 5 * time.Second

// handleControl serves the /sandbox/ interface that agent.Client calls.
func (p *process) handleControl(mux *http.ServeMux) {
	type none struct{}
	handleJSON(mux, "read", p.read)
	handleJSON(mux, "write", p.write)
	handleJSON(mux, "stats", p.stats)
	handleJSON(mux, "tamper", p.tamper)
	handleJSON(mux, "arm", func(_ context.Context, f agent.Fault) (agent.FaultState, error) { return p.faults.arm(f) })
	handleJSON(mux, "faults", func(context.Context, none) ([]agent.FaultState, error) { return p.faults.list(), nil })
	handleJSON(mux, "clear", func(_ context.Context, f agent.FaultState) (none, error) {
		p.faults.clear(f.ID)
		p.files.sweep(f.ID)
		return none{}, nil
	})
	handleJSON(mux, "configure", func(_ context.Context, s agent.Settings) (none, error) {
		p.settings.Store(&s)
		return none{}, nil
	})
	for route, change := range map[string]func(*tablet.Tablet){
		"lose-binlogs": func(t *tablet.Tablet) { t.DropBinlog(math.MaxInt64) },
		"compact":      (*tablet.Tablet).DropDeleteMarkers,
	} {
		handleJSON(mux, route, func(_ context.Context, scope agent.Scope) (none, error) {
			for _, t := range p.tablets.all() {
				if covers(scope, t.Scope()) {
					change(t)
				}
			}
			return none{}, nil
		})
	}
}

func handleJSON[Req, Res any](mux *http.ServeMux, route string, handle func(context.Context, Req) (Res, error)) {
	mux.HandleFunc("POST /sandbox/"+route, func(w http.ResponseWriter, r *http.Request) {
		var req Req
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody))
		decoder.DisallowUnknownFields() // a misspelt scope would otherwise pick every tablet
		if err := decoder.Decode(&req); err != nil && !errors.Is(err, io.EOF) {
			http.Error(w, fmt.Sprintf("the body is not the JSON that %s takes: %v", r.URL.Path, err), http.StatusBadRequest)
			return
		}
		res, err := handle(r.Context(), req)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		writeJSON(w, res)
	})
}

func (p *process) read(ctx context.Context, req agent.ReadRequest) (*agent.ReadResult, error) {
	t, err := p.tablets.get(req.TabletID)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	t.Await(ctx, req.Version)
	res, err := t.Read(req.Version, req.Columns)
	if err == nil && req.Limit > 0 {
		res.Rows = res.Rows[:min(req.Limit, len(res.Rows))]
	}
	return res, err
}

func (p *process) tamper(_ context.Context, how agent.Tampering) (rows int, _ error) {
	for _, t := range p.tablets.all() {
		if covers(how.Scope, t.Scope()) {
			picked, err := t.Tamper(how)
			if rows += picked; err != nil {
				return rows, err
			}
		}
	}
	return rows, nil
}

func (p *process) stats(_ context.Context, scope agent.Scope) (agent.Stats, error) {
	stats := p.counters.sum(scope)
	for _, t := range p.tablets.all() {
		if covers(scope, t.Scope()) {
			stats.Tablets++
		}
	}
	stats.PendingTxns = p.txns.countPending(scope)
	stats.DownloadedFiles = p.files.count(scope)
	stats.Snapshots = p.snapshots.count(scope)
	return stats, nil
}

// counters holds the parts of agent.Stats that only grow, by tablet.
type counters struct {
	mu       sync.Mutex
	byTablet map[agent.Scope]*agent.Stats
}

func (c *counters) add(ids agent.Scope, count func(*agent.Stats)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byTablet == nil {
		c.byTablet = map[agent.Scope]*agent.Stats{}
	}
	if c.byTablet[ids] == nil {
		c.byTablet[ids] = new(agent.Stats)
	}
	count(c.byTablet[ids])
}

func (c *counters) sum(scope agent.Scope) agent.Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	var sum agent.Stats
	for ids, s := range c.byTablet {
		if covers(scope, ids) {
			sum.BinlogDownloads += s.BinlogDownloads
			sum.SnapshotDownloads += s.SnapshotDownloads
			sum.Ingests += s.Ingests
			sum.FailedIngests += s.FailedIngests
			sum.FailedRemovals += s.FailedRemovals
			sum.Loads += s.Loads
			sum.LoadedRows += s.LoadedRows
			sum.LoadedBytes += s.LoadedBytes
		}
	}
	return sum
}

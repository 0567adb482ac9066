package api

import (
	"net/http"

	"github.com/dorisync/dorisync/internal/job"
)

func (s *server) cutoverRoutes(mux router) {
	for _, kind := range []job.CutoverKind{job.Switchover, job.Failover, job.Failback} {
		path := "/api/v1/jobs/{name}/" + string(kind)
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) { s.startCutover(w, r, kind) })
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) { s.showCutover(w, r, kind, nil) })
		mux.HandleFunc("DELETE "+path, func(w http.ResponseWriter, r *http.Request) {
			s.showCutover(w, r, kind, s.node.AbortCutover(r.Context(), r.PathValue("name"), kind))
		})
	}
	mux.HandleFunc("POST /api/v1/jobs/{name}/switchover/reopen", func(w http.ResponseWriter, r *http.Request) {
		s.showCutover(w, r, job.Switchover, s.node.Reopen(r.Context(), r.PathValue("name")))
	})
}

// cutoverBody has the keys of all kinds.
type cutoverBody struct {
	DryRun     bool      `json:"dry_run"`
	Reverse    string    `json:"reverse_job"`
	Verify     job.Depth `json:"verify"`
	MaxPause   string    `json:"max_pause"`
	KeepClosed string    `json:"keep_closed"`
	Discard    string    `json:"discard"`
}

func (b cutoverBody) request(kind job.CutoverKind) (r job.CutoverRequest, err error) {
	r = job.CutoverRequest{Kind: kind, Reverse: b.Reverse, Verify: b.Verify, Discard: b.Discard}
	switch {
	case kind != job.Switchover && string(b.Verify)+b.MaxPause+b.KeepClosed != "":
		return r, invalid("verify, max_pause and keep_closed are for a switchover")
	case kind != job.Failback && b.Discard != "":
		return r, invalid("discard is for a failback")
	case kind == job.Failover && b.Reverse != "":
		return r, invalid("a failover makes no reverse job; give reverse_job to the failback")
	case kind != job.Switchover:
		return r, nil
	}
	if r.MaxPause, err = durationOr("max_pause", b.MaxPause, job.DefaultMaxPause); err == nil {
		r.KeepClosed, err = durationOr("keep_closed", b.KeepClosed, job.DefaultKeepClosed)
	}
	return r, err
}

func (s *server) startCutover(w http.ResponseWriter, r *http.Request, kind job.CutoverKind) {
	var body cutoverBody
	if err := decodeStrictly(r, &body); err != nil {
		answer(w, nil, err)
		return
	}
	request, err := body.request(kind)
	if err != nil {
		answer(w, nil, err)
		return
	}
	name, start := r.PathValue("name"), s.node.StartCutover
	if body.DryRun {
		start = s.node.PlanCutover
	}
	if progress, err := start(r.Context(), name, request); err != nil || body.DryRun {
		answer(w, progress, naming(name, err))
	} else {
		writeJSON(w, http.StatusAccepted, progress)
	}
}

// showCutover answers with a cutover's progress, unless the command before it has failed.
func (s *server) showCutover(w http.ResponseWriter, r *http.Request, kind job.CutoverKind, err error) {
	var progress job.Cutover
	if err == nil {
		progress, err = s.node.Cutover(r.Context(), r.PathValue("name"), kind)
	}
	answer(w, progress, naming(r.PathValue("name"), err))
}

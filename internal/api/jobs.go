package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/dorisync/dorisync/internal/job"
)

func (s *server) jobRoutes(mux router) {
	mux.HandleFunc("POST /api/v1/jobs", s.createJob)
	mux.HandleFunc("GET /api/v1/jobs", s.list)
	mux.HandleFunc("GET /api/v1/jobs/{name}", s.describe)
	mux.HandleFunc("PUT /api/v1/jobs/{name}", s.declare)
	mux.HandleFunc("PATCH /api/v1/jobs/{name}", s.update)
	mux.HandleFunc("DELETE /api/v1/jobs/{name}", s.delete)
	mux.HandleFunc("GET /api/v1/jobs/{name}/settings", s.settings)
	mux.HandleFunc("GET /api/v1/jobs/{name}/pending", s.pending)
	mux.HandleFunc("POST /api/v1/jobs/{name}/pause", s.thenDescribe(s.node.Pause))
	mux.HandleFunc("POST /api/v1/jobs/{name}/resume", s.thenDescribe(s.node.Resume))
	mux.HandleFunc("POST /api/v1/jobs/{name}/recopy", s.recopy)
	mux.HandleFunc("POST /api/v1/jobs/{name}/skip", s.skip)
	mux.HandleFunc("POST /api/v1/jobs/{name}/desync", s.thenDescribe(s.node.Desync))
	mux.HandleFunc("POST /api/v1/jobs/{name}/sync", s.thenDescribe(s.node.Sync))
}

func (s *server) createJob(w http.ResponseWriter, r *http.Request) {
	var request definition
	if err := decodeStrictly(r, &request); err != nil {
		answer(w, nil, err)
		return
	}
	spec, err := s.newSpec(r.Context(), request)
	if err == nil {
		err = s.node.Create(r.Context(), spec)
	}
	if err != nil {
		answer(w, nil, naming(request.Name, err))
		return
	}
	status, err := s.node.Describe(r.Context(), spec.Name)
	if err != nil { // the job is there all the same, and the caller must not think otherwise
		status = job.Status{Name: spec.Name, Kind: spec.Kind(), State: job.Running, Error: &job.Failure{Message: "its status is unknown: " + err.Error()}}
	}
	w.Header().Set("Location", "/api/v1/jobs/"+url.PathEscape(spec.Name))
	writeJSON(w, http.StatusCreated, status)
}

func (s *server) list(w http.ResponseWriter, r *http.Request) {
	lag, err := querySwitch(r, "lag", false)
	if err != nil {
		answer(w, nil, err)
		return
	}
	statuses, err := s.node.List(r.Context(), lag)
	list := job.List{Jobs: []job.Summary{}}
	var names []string
	for _, status := range statuses {
		list.Jobs, names = append(list.Jobs, status.Summary()), append(names, status.Name)
	}
	list.Stranded = s.stillStranded(names)
	answer(w, list, err)
}

func (s *server) describe(w http.ResponseWriter, r *http.Request) {
	status, err := s.node.Describe(r.Context(), r.PathValue("name"))
	answer(w, status, naming(r.PathValue("name"), err))
}

func (s *server) settings(w http.ResponseWriter, r *http.Request) {
	j, err := s.node.Job(r.Context(), r.PathValue("name"))
	answer(w, definitionOf(j.Spec), naming(r.PathValue("name"), err))
}

func (s *server) pending(w http.ResponseWriter, r *http.Request) {
	const defaultLimit, maxLimit = "100", 10_000
	loads, err := querySwitch(r, "loads", true)
	after, badAfter := strconv.ParseInt(cmp.Or(r.URL.Query().Get("after"), "0"), 10, 64)
	limit, badLimit := strconv.Atoi(cmp.Or(r.URL.Query().Get("limit"), defaultLimit))
	switch {
	case err != nil:
		answer(w, nil, err)
	case badAfter != nil || after < 0:
		answer(w, nil, invalid("after is invalid; give a commit seq"))
	case badLimit != nil || limit < 1 || limit > maxLimit:
		answer(w, nil, invalid("limit is invalid; use 1 to %d", maxLimit))
	default:
		page, err := s.node.Pending(r.Context(), r.PathValue("name"), job.PendingQuery{After: after, Limit: limit, NoLoads: !loads})
		answer(w, page, naming(r.PathValue("name"), err))
	}
}

// thenDescribe serves a command on a job, and answers with the job's status.
func (s *server) thenDescribe(run func(context.Context, string) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := run(r.Context(), r.PathValue("name")); err != nil {
			answer(w, nil, naming(r.PathValue("name"), err))
			return
		}
		s.describe(w, r)
	}
}

func (s *server) update(w http.ResponseWriter, r *http.Request) {
	s.thenDescribe(func(ctx context.Context, name string) error {
		var request definition
		if err := decodeStrictly(r, &request); err != nil {
			return err
		}
		return s.node.Update(ctx, name, request.amend)
	})(w, r)
}

type recopyRequest struct {
	Table string `json:"table"`
	All   bool   `json:"all"`
}

func (s *server) recopy(w http.ResponseWriter, r *http.Request) {
	s.thenDescribe(func(ctx context.Context, name string) error {
		var request recopyRequest
		const usage = `send {"table": "name"}, or {"all": true}`
		switch err := decodeLeniently(r, &request); {
		case err != nil:
			return fmt.Errorf("%s: %w", usage, err)
		case request.All == (request.Table != ""):
			return invalid("%s", usage)
		case request.All:
			return s.node.Order(ctx, name, job.Order{Kind: job.CopyAll})
		}
		return s.node.Order(ctx, name, job.Order{Kind: job.CopyTable, Table: request.Table})
	})(w, r)
}

type skipRequest struct {
	CommitSeq int64 `json:"commit_seq"`
}

func (s *server) skip(w http.ResponseWriter, r *http.Request) {
	s.thenDescribe(func(ctx context.Context, name string) error {
		var request skipRequest
		if err := decodeStrictly(r, &request); err != nil {
			return err
		}
		switch status, err := s.node.Status(ctx, name); {
		case err != nil:
			return err
		case request.CommitSeq <= 0:
			return invalid("commit_seq is missing or invalid; give that of a pending record")
		case request.CommitSeq <= status.CommitSeq:
			return invalid("the job is at commit seq %d, so it is too late to skip %d", status.CommitSeq, request.CommitSeq)
		}
		return s.node.Order(ctx, name, job.Order{Kind: job.SkipBinlog, Seq: request.CommitSeq})
	})(w, r)
}

func (s *server) delete(w http.ResponseWriter, r *http.Request) {
	deleted, err := s.node.Remove(r.Context(), r.PathValue("name"))
	answer(w, deleted, naming(deleted.Name, err))
}

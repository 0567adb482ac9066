package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
)

func (s *server) jobRoutes(mux *http.ServeMux) {
	mux.HandleFunc("POST /api/v1/jobs", s.createJob)
	mux.HandleFunc("GET /api/v1/jobs", s.list)
	mux.HandleFunc("GET /api/v1/jobs/{name}", s.describe)
	mux.HandleFunc("PATCH /api/v1/jobs/{name}", s.update)
	mux.HandleFunc("DELETE /api/v1/jobs/{name}", s.delete)
	mux.HandleFunc("GET /api/v1/jobs/{name}/settings", s.settings)
	mux.HandleFunc("POST /api/v1/jobs/{name}/pause", s.thenDescribe(s.node.Pause))
	mux.HandleFunc("POST /api/v1/jobs/{name}/resume", s.thenDescribe(s.node.Resume))
	mux.HandleFunc("POST /api/v1/jobs/{name}/recopy", s.recopy)
}

func (s *server) createJob(w http.ResponseWriter, r *http.Request) {
	var request definition
	if err := decodeStrictly(r, &request); err != nil {
		answer(w, nil, err)
		return
	}
	spec, err := request.spec()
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
	write(w, http.StatusCreated, "application/json", status)
}

func (s *server) list(w http.ResponseWriter, r *http.Request) {
	lag, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("lag"), "false"))
	if err != nil {
		answer(w, nil, invalid("lag is invalid; use true or false"))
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
	spec, err := s.node.Spec(r.Context(), r.PathValue("name"))
	answer(w, definitionOf(spec), naming(r.PathValue("name"), err))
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

func (s *server) recopy(w http.ResponseWriter, r *http.Request) {
	s.thenDescribe(func(ctx context.Context, name string) error {
		var request struct {
			Table string `json:"table"`
			All   bool   `json:"all"`
		}
		const usage = `send {"table": "name"}, or {"all": true}`
		switch err := decode(r, &request); {
		case err != nil:
			return invalid("%s: %v", usage, err)
		case request.All == (request.Table != ""):
			return invalid("%s", usage)
		case request.All:
			return s.node.Order(ctx, name, job.Order{Kind: job.CopyAll})
		}
		return s.node.Order(ctx, name, job.Order{Kind: job.CopyTable, Table: request.Table})
	})(w, r)
}

func (s *server) delete(w http.ResponseWriter, r *http.Request) {
	deleted, err := s.node.Remove(r.Context(), r.PathValue("name"))
	answer(w, deleted, naming(deleted.Name, err))
}

// decodeStrictly is decode for a request in which every key counts. Its errors quote no value.
func decodeStrictly(r *http.Request, into any) error {
	decoder, err := newDecoder(r)
	if err != nil {
		return invalid("%v", err)
	}
	decoder.DisallowUnknownFields()
	err = decoder.Decode(into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return invalid("the request is not JSON: it goes wrong at byte %d", syntax.Offset)
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return misfit(mismatch)
	}
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return invalid("the request is empty or cut short; send a JSON object")
	case err != nil:
		return invalid("%s", strings.Replace(err.Error(), "json: unknown field", "unknown key", 1))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return invalid("the request goes on after its JSON object")
	}
	return nil
}

func invalid(format string, args ...any) error {
	return &job.InvalidError{Problem: fmt.Sprintf(format, args...)}
}

// naming adds the job's name to an error about that name.
func naming(name string, err error) error {
	if errors.Is(err, job.ErrNotFound) || errors.Is(err, job.ErrExists) {
		return fmt.Errorf("%w: %q", err, name)
	}
	return err
}

// sides are this API's names for the sides of a job.
var sides = map[string]string{"src": "source", "dest": "target"}

func answer(w http.ResponseWriter, reply any, err error) {
	if err == nil {
		write(w, http.StatusOK, "application/json", reply)
		return
	}
	message := err.Error()
	if fault, ok := errors.AsType[*job.InvalidError](err); ok && sides[fault.Side] != "" {
		message = sides[fault.Side] + ": " + fault.Problem
	}
	write(w, statusOf(err), "application/json", map[string]string{"error": message})
}

func statusOf(err error) int {
	_, isInvalid := errors.AsType[*job.InvalidError](err)
	_, refused := errors.AsType[job.RefusedError](err)
	_, conflict := errors.AsType[job.ConflictError](err)
	switch {
	case conflict || errors.Is(err, job.ErrExists):
		return http.StatusConflict
	case isInvalid || refused:
		return http.StatusBadRequest
	case errors.Is(err, job.ErrNotFound) || errors.Is(err, job.ErrNoVerify) || errors.Is(err, recycler.ErrNoEntry) || errors.Is(err, job.ErrNoCutover):
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}

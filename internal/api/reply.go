package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
)

// answer writes a reply of /api/v1, or the error in its place.
func answer(w http.ResponseWriter, reply any, err error) {
	if err == nil {
		writeJSON(w, http.StatusOK, reply)
		return
	}
	message := err.Error()
	if fault, ok := errors.AsType[*job.InvalidError](err); ok && sides[fault.Side] != "" {
		message = sides[fault.Side] + ": " + fault.Problem
	}
	writeJSON(w, statusOf(err), failure{message})
}

// A failure is the reply to a request that was not carried out.
type failure struct {
	Error string `json:"error"`
}

func statusOf(err error) int {
	_, isInvalid := errors.AsType[*job.InvalidError](err)
	_, refused := errors.AsType[job.RefusedError](err)
	_, conflict := errors.AsType[job.ConflictError](err)
	switch {
	case conflict || errors.Is(err, job.ErrExists):
		return http.StatusConflict
	case errors.Is(err, errTooLarge):
		return http.StatusRequestEntityTooLarge
	case isInvalid || refused:
		return http.StatusBadRequest
	case errors.Is(err, job.ErrNotFound) || errors.Is(err, job.ErrNoVerify) || errors.Is(err, recycler.ErrNoEntry) || errors.Is(err, job.ErrNoCutover):
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}

// sides are this API's names for the sides of a job.
var sides = map[string]string{"src": "source", "dest": "target"}

func invalid(format string, args ...any) error {
	return &job.InvalidError{Problem: fmt.Sprintf(format, args...)}
}

// naming adds the job's name to an error about that name.
func naming(name string, err error) error {
	if errors.Is(err, job.ErrNotFound) {
		return fmt.Errorf("%w: %q; 'dorisync list' shows the jobs", err, name)
	} else if errors.Is(err, job.ErrExists) {
		return fmt.Errorf("%w: %q", err, name)
	}
	return err
}

func writeJSON(w http.ResponseWriter, status int, reply any) {
	write(w, status, "application/json", reply)
}

func write(w http.ResponseWriter, status int, contentType string, reply any) {
	body, err := json.Marshal(reply)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	allowReply(w, 0)
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has gone needs no answer
}

package api

import (
	"errors"
	"net/http"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
)

func (s *server) describe(w http.ResponseWriter, r *http.Request) {
	status, err := s.node.Describe(r.Context(), r.PathValue("name"))
	answer(w, status, err)
}

func (s *server) recopy(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Table string `json:"table"`
	}
	if err := decode(r, &request); err != nil {
		answer(w, nil, &job.InvalidError{Problem: `send {"table": "name"}: ` + err.Error()})
		return
	}
	name := r.PathValue("name")
	if err := s.node.Order(r.Context(), name, job.Order{Kind: job.CopyTable, Table: request.Table}); err != nil {
		answer(w, nil, err)
		return
	}
	s.describe(w, r)
}

func answer(w http.ResponseWriter, reply any, err error) {
	status := http.StatusOK
	if err != nil {
		status, reply = http.StatusInternalServerError, map[string]string{"error": err.Error()}
	}
	if _, invalid := errors.AsType[*job.InvalidError](err); invalid {
		status = http.StatusBadRequest
	} else if errors.Is(err, job.ErrNotFound) || errors.Is(err, recycler.ErrNoEntry) {
		status = http.StatusNotFound
	}
	write(w, status, "application/json", reply)
}

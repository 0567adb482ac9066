package api

import (
	"errors"
	"io"
	"net/http"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
)

func (s *server) recyclerRoutes(mux *http.ServeMux) {
	r := s.node.Recycler()
	mux.HandleFunc("GET /api/v1/recycler", func(w http.ResponseWriter, req *http.Request) {
		held, err := r.Held(req.Context(), "")
		answer(w, held, err)
	})
	mux.HandleFunc("POST /api/v1/recycler/run", func(w http.ResponseWriter, req *http.Request) {
		var haste recycler.Haste
		if err := decode(req, &haste); err != nil && !errors.Is(err, io.EOF) {
			answer(w, nil, &job.InvalidError{Problem: `send nothing, or any of {"only": "job or id", "expire": true, "no_wait": true}: ` + err.Error()})
			return
		}
		report, err := r.Pass(req.Context(), haste)
		answer(w, report, err)
	})
	mux.HandleFunc("POST /api/v1/recycler/restore", func(w http.ResponseWriter, req *http.Request) {
		var request struct {
			Entry string `json:"entry"`
			As    string `json:"as"`
		}
		if err := decode(req, &request); err != nil {
			answer(w, nil, &job.InvalidError{Problem: `send {"entry": "id or name"}: ` + err.Error()})
			return
		}
		entry, err := r.Restore(req.Context(), request.Entry, request.As)
		answer(w, entry, err)
	})
}

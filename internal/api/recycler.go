package api

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/dorisync/dorisync/internal/recycler"
)

type restoreRequest struct {
	Entry string `json:"entry"`
	As    string `json:"as"`
}

func (s *server) recyclerRoutes(mux router) {
	r := s.node.Recycler()
	mux.HandleFunc("GET /api/v1/recycler", func(w http.ResponseWriter, req *http.Request) {
		held, err := r.Held(req.Context(), "")
		answer(w, held, err)
	})
	mux.HandleFunc("POST /api/v1/recycler/run", func(w http.ResponseWriter, req *http.Request) {
		var haste recycler.Haste
		if err := decodeLeniently(req, &haste); err != nil && !errors.Is(err, errNoBody) {
			answer(w, nil, fmt.Errorf(`send nothing, or any of {"only": "job or id", "expire": true, "no_wait": true}: %w`, err))
			return
		}
		report, err := r.Pass(req.Context(), haste)
		answer(w, report, err)
	})
	mux.HandleFunc("POST /api/v1/recycler/restore", func(w http.ResponseWriter, req *http.Request) {
		var request restoreRequest
		if err := decodeLeniently(req, &request); err != nil {
			answer(w, nil, fmt.Errorf(`send {"entry": "id or name"}: %w`, err))
			return
		}
		entry, err := r.Restore(req.Context(), request.Entry, request.As)
		answer(w, entry, err)
	})
}

package api

import (
	"cmp"
	"net/http"
)

func (s *server) checkRoutes(mux router) {
	mux.HandleFunc("POST /api/v1/check", s.checkNew)
	mux.HandleFunc("POST /api/v1/jobs/{name}/check", s.checkJob)
}

func (s *server) checkNew(w http.ResponseWriter, r *http.Request) {
	var request definition
	fix, err := querySwitch(r, "fix", false)
	if err = cmp.Or(err, decodeStrictly(r, &request)); err != nil {
		answer(w, nil, err)
		return
	}
	spec, err := s.newSpec(r.Context(), request)
	if err != nil {
		answer(w, nil, err)
		return
	}
	checkup, err := s.node.CheckNew(r.Context(), spec, fix)
	answer(w, checkup, err)
}

func (s *server) checkJob(w http.ResponseWriter, r *http.Request) {
	fix, err := querySwitch(r, "fix", false)
	if err != nil {
		answer(w, nil, err)
		return
	}
	checkup, err := s.node.Check(r.Context(), r.PathValue("name"), fix)
	answer(w, checkup, naming(r.PathValue("name"), err))
}

package api

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/dorisync/dorisync/internal/job"
)

func (s *server) checkRoutes(mux router) {
	mux.HandleFunc("POST /api/v1/check", s.checkNew)
	mux.HandleFunc("POST /api/v1/jobs/{name}/check", s.checkJob)
	mux.HandleFunc("GET /api/v1/jobs/{name}/pending", s.pending)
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

func querySwitch(r *http.Request, key string, otherwise bool) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get(key), strconv.FormatBool(otherwise)))
	if err != nil {
		return false, invalid("%s is invalid; use true or false", key)
	}
	return on, nil
}

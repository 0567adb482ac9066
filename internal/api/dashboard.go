package api

import (
	"net/http"
	"time"

	"github.com/dorisync/dorisync/internal/dashboard"
)

// overview is what every view of the dashboard needs.
type overview struct {
	dashboard.Overview
	Now      time.Time `json:"now"`
	Node     string    `json:"node"`
	Version  string    `json:"version"`
	ReadOnly bool      `json:"read_only"`
}

func (s *server) dashboardRoutes(mux router, guard Guard) {
	mux.HandleFunc("GET /api/v1/overview", func(w http.ResponseWriter, r *http.Request) {
		seen, err := s.watch.Overview(r.Context())
		seen.Jobs = s.strandedFirst(seen.Jobs)
		answer(w, overview{
			Overview: seen, Now: time.Now().UTC(), Node: s.node.Name(), Version: s.version,
			ReadOnly: guard.HasTokens() && guard.roleOf(tokenOf(r)) < Admin,
		}, err)
	})
	// The name is in the query, since a browser cannot put ".." in a path.
	mux.HandleFunc("GET /api/v1/overview/job", func(w http.ResponseWriter, r *http.Request) {
		name := r.URL.Query().Get("name")
		detail, err := s.watch.Detail(r.Context(), name)
		answer(w, detail, naming(name, err))
	})
}

// strandedFirst puts the jobs that a takeover has left before the others.
func (s *server) strandedFirst(lines []dashboard.Line) []dashboard.Line {
	names := make([]string, len(lines))
	for i, line := range lines {
		names[i] = line.Name
	}
	all := []dashboard.Line{}
	for _, one := range s.stillStranded(names) {
		all = append(all, dashboard.StrandedLine(one))
	}
	return append(all, lines...)
}

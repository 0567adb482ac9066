// Package api is dorisync's HTTP surface: ccr-syncer's routes, and /api/v1.
// It translates, and decides nothing.
package api

import (
	"net/http"
	"time"

	"github.com/dorisync/dorisync/internal/dashboard"
	"github.com/dorisync/dorisync/internal/fleet"
	"github.com/dorisync/dorisync/internal/job"
)

type server struct {
	node     *fleet.Node
	version  string
	features Features
	watch    *dashboard.Watch

	stranded   []job.Stranded
	strandedAt time.Time
}

// An Option changes what Handler serves.
type Option func(*server)

// Handler serves a node's jobs to those whom guard lets in.
func Handler(node *fleet.Node, version string, guard Guard, options ...Option) http.Handler {
	s := &server{node: node, version: version, watch: dashboard.NewWatch(node)}
	for _, apply := range options {
		apply(s)
	}
	mux := http.NewServeMux()
	s.routes(mux, guard)
	mux.Handle(v1, noRoute(mux))
	return dashboard.Before(guard.Protect(mux))
}

// A router is a ServeMux, or the test's list of the routes that need a description in operations.
type router interface {
	Handle(pattern string, handler http.Handler)
	HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request))
}

func (s *server) routes(mux router, guard Guard) {
	s.compatRoutes(mux)
	s.recyclerRoutes(mux)
	mux.HandleFunc("GET /api/v1/nodes", s.nodes)
	mux.HandleFunc("GET /api/v1/openapi.json", s.openAPI)
	s.jobRoutes(mux)
	s.cutoverRoutes(mux)
	s.checkRoutes(mux)
	s.verifyRoutes(mux)
	s.dashboardRoutes(mux, guard)
}

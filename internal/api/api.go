// Package api is dorisync's HTTP surface: ccr-syncer's routes, and /api/v1.
// It translates, and decides nothing.
package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dorisync/dorisync/internal/fleet"
	"github.com/dorisync/dorisync/internal/job"
)

type server struct {
	node     *fleet.Node
	version  string
	features Features

	stranded   []job.Stranded
	strandedAt time.Time
}

// Handler serves a node's jobs to those whom guard lets in.
func Handler(node *fleet.Node, version string, guard Guard, options ...Option) http.Handler {
	s := &server{node: node, version: version}
	for _, apply := range options {
		apply(s)
	}
	mux := http.NewServeMux()
	s.compatRoutes(mux)
	s.recyclerRoutes(mux)
	mux.HandleFunc("GET /api/v1/nodes", s.nodes)
	s.jobRoutes(mux)
	s.cutoverRoutes(mux)
	s.checkRoutes(mux)
	s.verifyRoutes(mux)
	return s.withDashboard(mux, guard)
}

// decode reads a request's JSON body, as an editor on any system may have saved it.
func decode(r *http.Request, into any) error {
	decoder, err := newDecoder(r)
	if err != nil {
		return err
	}
	return decoder.Decode(into)
}

func newDecoder(r *http.Request) (*json.Decoder, error) {
	body, err := readText(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, fmt.Errorf("the request is larger than the limit of %d bytes", maxBody)
	}
	return json.NewDecoder(body), err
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

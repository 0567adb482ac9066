package api

import (
	"net/http"

	"github.com/dorisync/dorisync/internal/job"
)

type nodeList struct {
	Nodes []job.Node `json:"nodes"`
}

func (s *server) nodes(w http.ResponseWriter, r *http.Request) {
	nodes, err := s.node.Nodes(r.Context())
	answer(w, nodeList{nodes}, err)
}

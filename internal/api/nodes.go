package api

import "net/http"

func (s *server) nodes(w http.ResponseWriter, r *http.Request) {
	nodes, err := s.node.Nodes(r.Context())
	answer(w, map[string]any{"nodes": nodes}, err)
}

package api

import (
	"net/http"
	"strings"
)

// noRoute answers what no route of /api/v1 takes. The mux itself would do so in plain text.
func noRoute(mux *http.ServeMux) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var methods []string
		other := r.Clone(r.Context())
		for _, other.Method = range []string{http.MethodDelete, http.MethodGet, http.MethodHead, http.MethodPatch, http.MethodPost, http.MethodPut} {
			if _, pattern := mux.Handler(other); pattern != v1 {
				methods = append(methods, other.Method)
			}
		}
		if len(methods) == 0 {
			writeJSON(w, http.StatusNotFound, failure{"there is no such route; " + v1 + "openapi.json lists them"})
			return
		}
		allowed := strings.Join(methods, ", ")
		w.Header().Set("Allow", allowed)
		writeJSON(w, http.StatusMethodNotAllowed, failure{"this route takes only " + allowed})
	}
}

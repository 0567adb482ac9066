package api

import (
	"net/http"

	"github.com/dorisync/dorisync/internal/fleet"
)

// WithProbes answers two routes before the guard, since a kubelet or a load balancer has no
// token. They tell one bit, and ask neither the store nor a cluster.
func WithProbes(node *fleet.Node, guarded http.Handler) http.Handler {
	probes := map[string]func() bool{
		"/healthz": func() bool { return true }, // a restart mends no store and no job
		"/readyz":  node.Ready,
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		probe := probes[r.URL.Path]
		if probe == nil || r.Method != http.MethodGet && r.Method != http.MethodHead {
			guarded.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		if probe() {
			writeJSON(w, http.StatusOK, map[string]bool{"ok": true})
			return
		}
		writeJSON(w, http.StatusServiceUnavailable, failure{"this node is stopping, or holds no lease in the store; see its log"})
	})
}

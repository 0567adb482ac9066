package fe

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

func (f *frontend) serveHTTP(ctx context.Context, l net.Listener) {
	c, mux := f.cluster, http.NewServeMux()
	for _, route := range []string{"{table}/_stream_load", "{table}/_stream_load_2pc", "_stream_load_2pc"} {
		mux.HandleFunc("PUT /api/{db}/"+route, c.authenticated(c.redirectLoad))
	}
	mux.HandleFunc("GET /api/{db}/get_load_state", c.authenticated(c.loadState))
	mux.HandleFunc("GET /api/health", func(w http.ResponseWriter, _ *http.Request) {
		var counts fields
		c.locked(func() {
			counts = fields{"online_backend_num": len(c.liveBackends()), "total_backend_num": len(c.backends)}
		})
		reply(w, 0, "success", counts)
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	_ = server.Serve(l) // it ends only by Close
}

// reply writes Doris's envelope, whose HTTP status is 200 even for an error.
func reply(w http.ResponseWriter, code int, message string, data any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(fields{"msg": message, "code": code, "data": data, "count": 0})
}

// authenticated checks a request's account, and runs handle with the lock held. What
// that returns is the reply's data, or a place to redirect to.
func (c *Cluster) authenticated(handle func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		host, _, _ := net.SplitHostPort(r.RemoteAddr)
		var data any
		var denied, err error
		c.locked(func() {
			if denied = c.login(credentials{user, password, host}, "", ""); denied == nil {
				data, err = handle(r)
			}
		})
		switch to, moved := data.(*url.URL); {
		case denied != nil:
			reply(w, http.StatusUnauthorized, "Unauthorized", "Access denied for "+user+"@"+host)
		case err != nil && r.Method == http.MethodPut:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(fields{"status": "FAILED", "msg": err.Error()})
		case errors.Is(err, errNoLabel):
			reply(w, http.StatusForbidden, "Bad Request", err.Error())
		case err != nil:
			reply(w, 1, "Error", catalog.Message(err))
		case moved:
			to.User = url.UserPassword(user, password)
			w.Header().Set("Location", to.String())
			w.WriteHeader(http.StatusTemporaryRedirect)
		default:
			reply(w, 0, "success", data)
		}
	}
}

func (c *Cluster) redirectLoad(r *http.Request) (any, error) {
	if err := c.checkLoadRequest(r); err != nil {
		return nil, err
	}
	b, err := c.coordinator()
	if err != nil {
		return nil, err
	}
	to := *r.URL
	to.Scheme, to.Host = "http", b.httpAddress()
	return &to, nil
}

func (c *Cluster) checkLoadRequest(r *http.Request) error {
	user, _, _ := r.BasicAuth()
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	switch secondPhase := strings.HasSuffix(r.URL.Path, "_2pc"); {
	case secondPhase && r.Header.Get("txn_id")+r.Header.Get("label") == "":
		return failure{text: "No transaction id or label selected."}
	case secondPhase && r.Header.Get("txn_operation") == "":
		return failure{text: "No transaction operation('commit' or 'abort') selected."}
	case secondPhase:
	case r.Header["Expect"] == nil:
		return failure{text: "There is no 100-continue header"}
	case !c.findAccount(user, host).may(privLoad, r.PathValue("db"), r.PathValue("table")):
		return failure{text: "Access denied; you need (at least one of) the (Admin_priv,Load_priv) privilege(s) for this operation"}
	}
	return nil
}

var errNoLabel = failure{text: "No label selected"}

func (c *Cluster) loadState(r *http.Request) (any, error) {
	if r.URL.Query().Get("label") == "" {
		return nil, errNoLabel
	}
	db := c.databases[r.PathValue("db")]
	if db == nil {
		return nil, catalog.NotFound("unknown databases, dbName=%s", r.PathValue("db"))
	}
	if tx := db.txns.newest(r.URL.Query().Get("label")); tx != nil {
		return tx.state.String(), nil
	}
	return unknownState.String(), nil
}

package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/metrics"
)

// ccr-syncer's routes take any method, and answer a failure with status 200.
func (s *server) compatRoutes(mux router) {
	for path, route := range map[string]func(*http.Request) any{
		"/version":         func(*http.Request) any { return map[string]string{"version": s.version} },
		"/list_jobs":       s.listJobs,
		"/job_status":      s.jobStatus,
		"/job_progress":    s.jobProgress,
		"/get_lag":         s.getLag,
		"/pause":           command(s.node.Pause),
		"/resume":          command(s.node.Resume),
		"/delete":          command(s.node.Delete),
		"/desync":          command(s.node.Desync),
		"/sync":            command(s.node.Sync),
		"/force_fullsync":  s.forceFullSync,
		"/job_skip_binlog": s.skipBinlog,

		"/job_detail":          s.jobDetail,
		"/update_host_mapping": s.updateHostMapping,
		"/features":            s.listFeatures,
		"/failpoint":           failpoint,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) { writeCompat(w, route(r)) })
	}
	mux.HandleFunc("/create_ccr", s.create)
	mux.HandleFunc("/view", s.view)
	mux.Handle("/metrics", metrics.Handler(&jobCollector{server: s}))
}

func writeCompat(w http.ResponseWriter, reply any) {
	write(w, http.StatusOK, "text/plain; charset=utf-8", reply)
}

// outcome opens every reply.
type outcome struct {
	Success bool   `json:"success"`
	Error   string `json:"error_msg,omitempty"`
	// unknown says that there is no such job, to which most routes answer with nothing else.
	unknown bool
}

// A requestError is shown as it is. Any other error gets ccr-syncer's category in front.
type requestError struct{ error }

var (
	errNoName    = requestError{errors.New("name is empty")}
	errNoJobName = requestError{errors.New("job name is empty")}
)

func outcomeOf(name string, err error) outcome {
	_, bare := errors.AsType[requestError](err)
	invalid, isInvalid := errors.AsType[*job.InvalidError](err)
	switch {
	case err == nil:
		return outcome{Success: true}
	case bare:
		return outcome{Error: err.Error()}
	case errors.Is(err, job.ErrNotFound):
		return outcome{Error: fmt.Sprintf("job %s not exist", name), unknown: true}
	case errors.Is(err, job.ErrExists):
		return outcome{Error: fmt.Sprintf("job is invalid: [normal] job %s already exist", name)}
	case isInvalid && invalid.Side != "":
		return outcome{Error: fmt.Sprintf("job is invalid: %s spec is invalid: [normal] %s", invalid.Side, invalid.Problem)}
	case isInvalid:
		return outcome{Error: "job is invalid: [normal] " + invalid.Problem}
	}
	return outcome{Error: "[normal] " + err.Error()}
}

// jobName reads the name from a request, and ignores whatever else is in it.
func jobName(r *http.Request) (string, error) {
	var request struct {
		Name string `json:"name"`
	}
	if err := decode(r, &request); err != nil {
		return "", requestError{err}
	} else if request.Name == "" {
		return "", errNoName
	}
	return request.Name, nil
}

func command(run func(context.Context, string) error) func(*http.Request) any {
	return func(r *http.Request) any {
		name, err := jobName(r)
		if err == nil {
			err = run(r.Context(), name)
		}
		return outcomeOf(name, err)
	}
}

// query reads something about the job that a request names.
func query[T any](r *http.Request, read func(context.Context, string) (T, error)) (value T, _ outcome) {
	name, err := jobName(r)
	if err == nil {
		value, err = read(r.Context(), name)
	}
	return value, outcomeOf(name, err)
}

func (s *server) listJobs(r *http.Request) any {
	names, err := s.node.Names(r.Context())
	for _, one := range s.stranded {
		if err == nil && !slices.Contains(names, one.Name) {
			names = append(names, one.Name)
		}
	}
	return struct {
		outcome
		Jobs []string `json:"jobs,omitempty"`
	}{outcomeOf("", err), names}
}

func (s *server) forceFullSync(r *http.Request) any {
	name, err := jobName(r)
	if errors.Is(err, errNoName) {
		err = errNoJobName
	} else if err == nil {
		err = s.node.Order(r.Context(), name, job.Order{Kind: job.CopyAll})
	}
	return outcomeOf(name, err)
}

func (s *server) skipBinlog(r *http.Request) any {
	var request struct {
		Name    string `json:"name"`
		By      string `json:"skip_by"`
		Seq     int64  `json:"skip_commit_seq"`
		Table   string `json:"skip_table"`
		TableID int64  `json:"skip_table_id"`
	}
	if err := decode(r, &request); err != nil {
		return outcomeOf("", requestError{err})
	} else if request.Name == "" {
		return outcomeOf("", errNoName)
	}
	status, err := s.node.Status(r.Context(), request.Name)
	var order job.Order
	switch by := strings.ToLower(request.By); {
	case err != nil:
	case by == "fullsync":
		order = job.Order{Kind: job.CopyAll}
	case by == "silence" && status.Stream != nil:
		err = fmt.Errorf("a %s job has no commit seqs to skip; recopy the table with partialsync", status.Kind)
	case by == "partialsync" && status.Stream != nil && request.Table != "": // its tables have no ids
		order = job.Order{Kind: job.CopyTable, Table: request.Table}
	case by == "silence" && request.Seq <= 0:
		err = fmt.Errorf("invalid skip commit seq: %d", request.Seq)
	case by == "silence":
		order = job.Order{Kind: job.SkipBinlog, Seq: request.Seq}
	case by == "partialsync" && (request.Table == "" || request.TableID <= 0):
		err = fmt.Errorf("invalid skip table: %s, table id: %d", request.Table, request.TableID)
	case by == "partialsync" && !slices.ContainsFunc(status.Tables, func(t job.TableStatus) bool { return t.Name == request.Table && t.SourceID == request.TableID }):
		err = fmt.Errorf("invalid skip table: the job has no source table %s with the id %d; /job_progress lists them", request.Table, request.TableID)
	case by == "partialsync":
		order = job.Order{Kind: job.CopyTable, Table: request.Table}
	default:
		err = fmt.Errorf("invalid skip method: %s", request.By)
	}
	if err == nil {
		err = s.node.Order(r.Context(), request.Name, order)
	}
	return outcomeOf(request.Name, err)
}

package scenario

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// A job is what the runner knows of a job from the commands that it sent.
type job struct {
	name               string
	table, targetTable string // empty for a database job
	options            compare.Options
	phase              phase
	copied             bool  // its first copy was seen to end
	fullSyncAt         int64 // as reported then
	reverse            bool  // a cutover made it, so it had no first copy

	frozen    map[string]*compare.Table // by target name; nil for one that must stay absent
	allFrozen bool
}

type phase int

const (
	running phase = iota
	paused
	desynced
	deleted
)

// status is the reply of /api/v1/jobs/{name}.
type status struct {
	Health string
	Error  *struct{ Message, Since string }
	Tables []struct{ Name, State, Cause string }
	Events []struct{ Kind, Table, Message string }
	Copies copyCounts
	raw    string
}

var errNoJob = errors.New("no job has been created yet")

func (j *job) path() string { return "/api/v1/jobs/" + url.PathEscape(j.name) }

func (r *run) status(ctx context.Context, j *job) (*status, error) {
	if j == nil {
		return nil, errNoJob
	}
	reply, err := r.daemon.request(ctx, j.path(), nil)
	if err != nil {
		return nil, err
	}
	s := &status{raw: string(reply)}
	return s, json.Unmarshal(reply, s)
}

func (r *run) describeJob(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.daemon.patience)
	defer cancel()
	s, err := r.status(ctx, r.job)
	if err != nil {
		return err.Error()
	}
	return s.raw
}

// route calls one of ccr-syncer's routes that take a job's name.
func (r *run) route(ctx context.Context, j *job, path string, result any) error {
	if j == nil {
		return errNoJob
	}
	return r.daemon.call(ctx, path, map[string]string{"name": j.name}, result)
}

// progress returns the numbers in /job_progress.
func (r *run) progress(ctx context.Context, j *job) (map[string]int64, error) {
	var reply struct {
		Progress map[string]json.RawMessage `json:"job_progress"`
	}
	err := r.route(ctx, j, "/job_progress", &reply)
	numbers := map[string]int64{}
	for key, raw := range reply.Progress {
		if n, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
			numbers[key] = n
		}
	}
	return numbers, err
}

func (r *run) lag(ctx context.Context, j *job) (int, error) {
	var reply struct{ Lag int }
	err := r.route(ctx, j, "/get_lag", &reply)
	return reply.Lag, err
}

func thenSync(first command) command {
	return func(p *plan, a *args) action {
		do := first(p, a)
		return func(ctx context.Context, r *run) error {
			if err := do(ctx, r); err != nil {
				return err
			}
			return syncJobs(ctx, r)
		}
	}
}

// createCommand posts /create_ccr. Each key=value sets a key of the request, as JSON if it is
// JSON and else as a string.
func createCommand(p *plan, a *args) action {
	p.createsJob = true
	table := a.option("table", "x")
	settings := a.take(func(word string) bool { return strings.Contains(word, "=") })
	return func(ctx context.Context, r *run) error {
		request := r.request(table)
		for _, setting := range settings {
			set(request, setting)
		}
		_, before := r.daemon.current()
		err := r.daemon.call(ctx, "/create_ccr", request, nil)
		if _, after := r.daemon.current(); err != nil && (after == before || !strings.Contains(err.Error(), "already exist")) {
			return err
		}
		j, err := newJob(request)
		if err != nil {
			return err
		}
		// It takes over the tables of a deleted job.
		r.jobs = slices.DeleteFunc(r.jobs, func(old *job) bool { return old.phase == deleted && old.targetTable == j.targetTable })
		r.jobs, r.job = append(r.jobs, j), j
		return nil
	}
}

func (r *run) request(table string) map[string]any {
	request := map[string]any{"name": "job", "reconcile_interval": "500ms", "stall_after": "1s"}
	for i, key := range []string{"src", "dest"} {
		s := r.sides[i]
		end := map[string]any{
			"host": "127.0.0.1", "port": strconv.Itoa(s.queryPort), "thrift_port": strconv.Itoa(s.rpcPort),
			"user": s.user, "password": s.password, "database": s.database, "table": "",
		}
		if r.kind.table {
			end["table"] = [...]string{table, r.kind.targetName(table)}[i]
		}
		if s.hostMapping != nil {
			end["host_mapping"] = s.hostMapping
		}
		request[key] = end
	}
	return request
}

func set(object map[string]any, setting string) {
	key, text, _ := strings.Cut(setting, "=")
	if outer, inner, nested := strings.Cut(key, "."); nested {
		if o, ok := object[outer].(map[string]any); ok {
			object, key = o, inner
		}
	}
	if object[key] = text; json.Valid([]byte(text)) {
		object[key] = json.RawMessage(text)
	}
}

// newJob reads from an accepted request what the oracle has to know.
func newJob(request map[string]any) (*job, error) {
	var spec struct {
		Name             string
		Src, Dest        struct{ Table string }
		Include, Exclude []string
		Replicas         int    `json:"replication_num"`
		Allocation       string `json:"replication_allocation"`
		Medium           string `json:"storage_medium"`
	}
	data, err := json.Marshal(request)
	if err == nil {
		err = json.Unmarshal(data, &spec)
	}
	if spec.Replicas > 0 {
		spec.Allocation = fmt.Sprint("tag.location.default: ", spec.Replicas)
	}
	return &job{name: spec.Name, table: spec.Src.Table, targetTable: spec.Dest.Table, options: compare.Options{
		Include: spec.Include, Exclude: spec.Exclude, Allocation: spec.Allocation, OwnMedium: spec.Medium != "" && spec.Medium != "same",
	}}, err
}

// jobCommand chooses the job that the next commands are about.
func jobCommand(_ *plan, a *args) action {
	name := a.word("a job's name")
	return func(_ context.Context, r *run) error {
		i := slices.IndexFunc(r.jobs, func(j *job) bool { return j.name == name })
		if i < 0 {
			return errors.New("no such job was created")
		}
		r.job = r.jobs[i]
		return nil
	}
}

func routeCommand(path string, then phase) command {
	return simple(func(ctx context.Context, r *run) error {
		err := r.route(ctx, r.job, path, nil)
		if err == nil {
			r.job.phase = then
		}
		return err
	})
}

func forceFullSync(ctx context.Context, r *run) error {
	return r.route(ctx, r.job, "/force_fullsync", nil)
}

// skipBinlog passes over the record that the job last tried, as ccr-syncer's manual has it.
func skipBinlog(ctx context.Context, r *run) error {
	progress, err := r.progress(ctx, r.job)
	if err != nil {
		return err
	}
	request := map[string]any{"name": r.job.name, "skip_by": "silence", "skip_commit_seq": progress["last_commit_seq"]}
	return r.daemon.call(ctx, "/job_skip_binlog", request, nil)
}

func recopyCommand(_ *plan, a *args) action {
	table := a.word("a table")
	return func(ctx context.Context, r *run) error {
		if r.job == nil {
			return errNoJob
		}
		return r.daemon.call(ctx, r.job.path()+"/recopy", map[string]string{"table": table}, nil)
	}
}

func postCommand(_ *plan, a *args) action {
	path, body := a.word("a route"), strings.Join(a.rest(), " ")
	return func(ctx context.Context, r *run) error {
		reply, err := r.daemon.request(ctx, path, append([]byte{}, body...))
		return cmp.Or(err, refusal(reply))
	}
}

// targetName returns the name on the target of a source table.
func (r *run) targetName(table string) string {
	for _, j := range r.jobs {
		if j.table == table {
			return j.targetTable
		}
	}
	return table
}

func (r *run) tableName(on role, table string) string {
	if on == source || table == "" {
		return table
	}
	return r.targetName(table)
}

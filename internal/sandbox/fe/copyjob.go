package fe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

// A copyJob is a backup or a restore. A database runs one of either at a time.
type copyJob struct {
	cluster *Cluster
	db      *database
	dbName  string // as it was when the job was submitted
	id      int64  // -1 until the first step
	label   string
	timeout time.Duration
	state   string
	tasks   *batch // those that the state waits for
	held    []tabletSnapshot
	err     error // why it was cancelled

	created, snapshotted, ended time.Time

	// One of these is set.
	backup  *backupJob
	restore *restoreJob

	cancel context.CancelCauseFunc
	done   chan struct{}
}

// tabletSnapshot is a directory that a backend keeps for a job.
type tabletSnapshot struct {
	backend, tablet int64
	path            string
	files           []string
}

// copyFailure is a reason to cancel a job whose code is not COMMON_ERROR.
type copyFailure struct{ code, text string }

func (f copyFailure) Error() string { return f.text }

func vanished(format string, args ...any) error {
	return copyFailure{"NOT_FOUND", fmt.Sprintf(format, args...)}
}

func (j *copyJob) over() bool { return !j.ended.IsZero() }

func (j *copyJob) status() string {
	if j.err == nil {
		return "[OK]"
	}
	f, _ := errors.AsType[copyFailure](j.err)
	return fmt.Sprintf("[%s, msg: %v]", cmp.Or(f.code, "COMMON_ERROR"), j.err)
}

// takeTimeout removes the timeout property, and returns it or the default.
func (c *Cluster) takeTimeout(props catalog.Props) (time.Duration, error) {
	text, given := props.Take("timeout")
	switch seconds, err := strconv.ParseInt(text, 10, 32); {
	case !given:
		return time.Duration(c.settings.Int("backup_job_default_timeout_ms")) * time.Millisecond, nil
	case err != nil:
		return 0, refuse("Invalid timeout format: %s", text)
	case seconds < 600:
		return 0, refuse("timeout must be at least 10 min")
	default:
		return time.Duration(seconds) * time.Second, nil
	}
}

// checkObjects vets the names of the tables that a backup or a restore lists.
func checkObjects(names []syntax.Name) error {
	for i, name := range names {
		if name.DB != "" {
			return refuse("Cannot specify database name on backup objects: %s. Specify database name before label", name.Table)
		}
		if slices.Contains(names[:i], name) {
			return refuse("Duplicated table: %s", name.Table)
		}
	}
	return nil
}

// newCopyJob returns a job for a database whose slot is free.
func (c *Cluster) newCopyJob(repository, dbName, label string, timeout time.Duration) (*copyJob, error) {
	db := c.databases[dbName]
	switch {
	case repository != wire.LocalRepository:
		return nil, refuse("Repository %s does not exist", repository)
	case db == nil:
		return nil, refuse("Unknown database '%s'", dbName)
	}
	if last := db.lastCopyJob(); last != nil && !last.over() {
		return nil, refuse("Can only run one backup or restore job of a database at same time , "+
			"current running: label = %s jobId = %d, to run label = %s", last.label, last.id, label)
	}
	return &copyJob{cluster: c, db: db, dbName: dbName, id: -1, label: label, timeout: timeout, state: "PENDING", created: time.Now()}, nil
}

func (db *database) lastCopyJob() *copyJob {
	if len(db.copyJobs) == 0 {
		return nil
	}
	return db.copyJobs[len(db.copyJobs)-1]
}

// start takes the database's slot, and runs the job in the background. The job outlives a
// master. expired is the reason that it gives if it runs out of time.
func (j *copyJob) start(expired string, run func(context.Context) error) {
	c, db := j.cluster, j.db
	c.journal()
	for len(db.copyJobs) >= max(1, int(c.settings.Int("max_backup_restore_job_num_per_db"))) {
		if oldest := db.copyJobs[0]; oldest.backup != nil {
			delete(c.snapshots, oldest.label) // even if the label has passed to another job
		}
		db.copyJobs = db.copyJobs[1:]
	}
	db.copyJobs = append(db.copyJobs, j)

	ctx, cancel := context.WithCancelCause(c.ctx)
	j.cancel, j.done = cancel, make(chan struct{})
	c.spawn(func() {
		defer close(j.done)
		defer cancel(nil)
		ctx, stop := context.WithDeadlineCause(ctx, j.created.Add(j.timeout), copyFailure{"TIMEOUT", expired})
		defer stop()
		if j.err = context.Cause(ctx); j.err == nil {
			j.err = run(ctx)
		}
		if j.state, j.ended = "FINISHED", time.Now(); j.err != nil {
			j.state = "CANCELLED"
		}
		if j.err != nil || j.restore != nil {
			j.release()
		}
		c.journal()
	})
}

// begin is the step out of PENDING.
func (j *copyJob) begin() error {
	if j.cluster.byID[j.db.ID] != j.db {
		return vanished("database %d does not exist", j.db.ID)
	}
	j.id = j.cluster.nextID()
	return nil
}

// wait stays in a state until its tasks are done. Each round, check may call the job off.
func (j *copyJob) wait(ctx context.Context, state string, tasks *batch, check func() error) error {
	j.state, j.tasks = state, tasks
	for len(tasks.pending) > 0 && ctx.Err() == nil {
		if err := check(); err != nil {
			tasks.end(err)
		}
		j.cluster.awaitFor(ctx, round, tasks.done)
	}
	return cmp.Or(tasks.wait(ctx), context.Cause(ctx), check())
}

func (j *copyJob) snapshotTask(tablet int64, ix *catalog.Index, version int64) agent.Task {
	return agent.Task{Type: agent.TaskMakeSnapshot, Snapshot: &agent.SnapshotRequest{
		TabletID: tablet, SchemaHash: ix.SchemaHash, Version: version, Timeout: int64(j.timeout.Seconds()),
	}}
}

// hold notes a snapshot that a backend has made, so that it can be released.
func (j *copyJob) hold(backend, tablet int64, made *agent.FinishTaskRequest) {
	j.held = append(j.held, tabletSnapshot{backend, tablet, made.SnapshotPath, made.SnapshotFiles})
}

func (j *copyJob) release() {
	for _, s := range j.held {
		j.cluster.tell(s.backend, agent.Task{Type: agent.TaskReleaseSnapshot, ReleaseSnapshot: &agent.ReleaseSnapshotRequest{Path: s.path}})
	}
	j.held = nil
}

// cancelCopy is CANCEL BACKUP and CANCEL RESTORE, which take no label.
func (s *stmt) cancelCopy() error {
	db, err := s.database(s.DB)
	if err != nil {
		return err
	}
	j, restore := db.lastCopyJob(), s.Verb == "CANCEL RESTORE"
	switch {
	case restore && (j == nil || j.restore == nil):
		return refuse("No restore is currently running")
	case !restore && (j == nil || j.backup == nil):
		return refuse("No backup job is currently running")
	case j.over():
		return refuse("Failed to cancel job: Job with label %s can not be cancelled. state: %s", j.label, j.state)
	case restore:
		j.cancel(refuse("user cancelled, current state: %s", j.state))
	default:
		j.cancel(refuse("user cancelled"))
	}
	return s.await(s.ctx, j.done)
}

func (s *stmt) showBackup() (*result, error) {
	db, err := s.database(s.DB)
	if err != nil {
		return nil, err
	}
	r := newResult("JobId SnapshotName DbName State BackupObjs CreateTime SnapshotFinishedTime UploadFinishedTime FinishedTime " +
		"UnfinishedTasks Progress TaskErrMsg Status Timeout")
	for _, j := range db.copyJobs {
		if j.backup != nil {
			unfinished, failures := j.tasks.progress()
			r.add(j.id, j.label, j.dbName, j.state, j.backup.objects(), j.created, j.snapshotted, j.snapshotted, j.ended,
				unfinished, "", failures, j.status(), int64(j.timeout.Seconds()))
		}
	}
	return r, nil
}

func (s *stmt) showRestore() (*result, error) {
	db, err := s.database(s.DB)
	if err != nil {
		return nil, err
	}
	r := newResult("JobId Label Timestamp DbName State AllowLoad ReplicationNum ReplicaAllocation ReserveReplica " +
		"ReserveDynamicPartitionEnable RestoreObjs CreateTime MetaPreparedTime SnapshotFinishedTime DownloadFinishedTime FinishedTime " +
		"UnfinishedTasks Progress TaskErrMsg Status Timeout")
	for _, j := range db.copyJobs {
		if it := j.restore; it != nil {
			unfinished, failures := j.tasks.progress()
			r.add(j.id, j.label, time.UnixMilli(it.info.BackupTime).UTC().Format("2006-01-02-15-04-05"), j.dbName, j.state, it.allowLoad,
				it.replicas.Total(), it.replicas, it.keepReplicas, it.keepDynamic, it.objects, j.created, it.prepared, j.snapshotted,
				it.downloaded, j.ended, unfinished, "", failures, j.status(), int64(j.timeout.Seconds()))
		}
	}
	if strings.Contains(s.Verb, "BRIEF") {
		for _, name := range []string{"RestoreObjs", "Progress", "TaskErrMsg"} {
			i := r.columns.Index(name)
			r.columns = slices.Delete(r.columns, i, i+1)
			for n, row := range r.rows {
				r.rows[n] = slices.Delete(row, i, i+1)
			}
		}
	}
	return r, nil
}

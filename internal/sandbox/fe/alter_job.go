package fe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/binlog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

// The states of a tableJob.
const (
	jobPending    = "PENDING"
	jobWaitingTxn = "WAITING_TXN"
	jobRunning    = "RUNNING"
	jobFinished   = "FINISHED"
	jobCancelled  = "CANCELLED"
)

const (
	tableJobStep    = round / 10 // how often a job looks whether it can go on
	tableJobTimeout = 2592000    // seconds
)

// tableJob is what schema changes, rollups and index builds share. It outlives a master.
type tableJob struct {
	id             int64
	db             *database
	table          *catalog.Table
	tableName      string
	state, message string
	created, ended time.Time
	watershed      int64 // the job waits for the transactions below this id
}

func (a *alteration) newTableJob() tableJob {
	return tableJob{id: a.nextID(), db: a.db, table: a.table, tableName: a.table.Name, state: jobPending, created: time.Now(), watershed: -1}
}

func (j *tableJob) over() bool { return j.state == jobFinished || j.state == jobCancelled }

// holdJob lets go of the lock until a master finds that the job is ready to go on, or cannot.
func (c *Cluster) holdJob(j *tableJob, ready func() bool) error {
	for {
		c.awaitFor(c.ctx, tableJobStep, nil)
		switch {
		case c.ctx.Err() != nil || j.over():
			return context.Canceled
		case c.term.Err() != nil:
		case !c.exists(j.db, j.table):
			return catalog.NotFound("table not found, tableId=%d", j.table.ID)
		case ready():
			return nil
		}
	}
}

func (c *Cluster) holdForTasks(j *tableJob, b *batch) error {
	err := c.holdJob(j, func() bool { return len(b.pending) == 0 })
	b.end(err)
	return cmp.Or(err, b.err)
}

// earlierLoads returns the open transactions that began before the job's watershed.
func (j *tableJob) earlierLoads() (open []*txn) {
	for _, tx := range j.db.txns.running {
		if tx.id < j.watershed && slices.Contains(tx.tables, j.table) {
			open = append(open, tx)
		}
	}
	return open
}

// alterJob fills new indexes from old ones. Those of a schema change then take the old ones' place.
type alterJob struct {
	tableJob
	kind    catalog.TableState
	sql     *string
	timeout int
	change  *catalog.Change // of a heavy schema change
	pairs   []indexPair
}

type indexPair struct{ origin, built *catalog.Index }

func (a *alteration) newAlterJob(kind catalog.TableState) *alterJob {
	j := &alterJob{tableJob: a.newTableJob(), kind: kind, timeout: tableJobTimeout}
	a.db.alterJobs = append(a.db.alterJobs, j)
	return j
}

// openAlterJobs returns a table's unfinished jobs, oldest first.
func (db *database) openAlterJobs(t *catalog.Table) []*alterJob {
	return catalog.Filter(db.alterJobs, func(j *alterJob) bool { return j.table == t && !j.over() })
}

func (c *Cluster) startSchemaChange(j *alterJob, change *catalog.Change) {
	j.change = change
	for i, shadow := range change.Indexes {
		if change.Rewrites(i) {
			shadow.ID, shadow.Name, shadow.SchemaHash = c.nextID(), catalog.ShadowPrefix+shadow.Name, rand.Int32()
			j.pairs = append(j.pairs, indexPair{origin: j.table.Indexes[i], built: shadow})
		}
	}
	c.recordAlterJob(j)
	c.startAlterJob(j)
}

func (c *Cluster) startAlterJob(j *alterJob) {
	j.table.State = j.kind
	c.spawn(func() {
		for _, step := range []func(*alterJob) error{c.createShadows, c.outlastLoads, c.fillShadows} {
			if err := step(j); err != nil {
				if !errors.Is(err, context.Canceled) {
					c.cancelAlterJob(j, catalog.Message(err))
				}
				return
			}
		}
		c.finishAlterJob(j)
	})
}

func (c *Cluster) stable(t *catalog.Table) bool {
	for _, p := range t.Partitions {
		for _, r := range allReplicas(p) {
			if r.LastFailed != 0 || !c.backend(r.Backend).alive {
				return false
			}
		}
	}
	return true
}

// createShadows makes empty tablets beside the old ones, and has new loads write both.
func (c *Cluster) createShadows(j *alterJob) error {
	t := j.table
	if err := c.holdJob(&j.tableJob, func() bool { return j.db.openAlterJobs(t)[0] == j && c.stable(t) }); err != nil {
		return err
	}
	b := c.newBatch()
	for _, pair := range j.pairs {
		for _, p := range t.Partitions {
			for _, base := range p.Tablets[pair.origin.ID] {
				tablet := c.addTablet(j.db, t, p, pair.built.ID, 1, catalog.Map(base.Replicas, func(r *catalog.Replica) int64 { return r.Backend }))
				for _, r := range tablet.Replicas {
					request := createRequest(t, pair.built, p, tablet, r)
					request.BaseTabletID = base.ID
					b.require(r.Backend, agent.Task{Type: agent.TaskCreate, Create: request})
				}
			}
		}
	}
	if err := c.holdForTasks(&j.tableJob, b); err != nil {
		return fmt.Errorf("Create replicas failed. Error: %w", err) //nolint:staticcheck // Doris's words
	}
	for _, pair := range j.pairs {
		pair.built.Building, t.Indexes = true, append(t.Indexes, pair.built)
	}
	j.state, j.watershed = jobWaitingTxn, c.nextTxnID()
	c.recordAlterJob(j)
	return nil
}

// outlastLoads waits for the loads that do not write the new tablets. Doris aborts those whose
// coordinator it does not know, which a replicator's are, and gives up if one has committed.
func (c *Cluster) outlastLoads(j *alterJob) error {
	var failed error
	err := c.holdJob(&j.tableJob, func() bool {
		for _, tx := range j.earlierLoads() {
			if tx.client != "" && tx.backend == 0 && c.settings.Bool("enable_abort_txn_by_checking_conflict_txn") {
				failed = cmp.Or(failed, c.abort(tx, "Cancel by schema change"))
			}
		}
		return failed != nil || len(j.earlierLoads()) == 0
	})
	return cmp.Or(err, failed)
}

func (c *Cluster) fillShadows(j *alterJob) error {
	j.state = jobRunning
	b := c.newBatch()
	for _, pair := range j.pairs {
		request := agent.AlterTabletRequest{Columns: agentColumns(pair.origin.Columns)}
		if j.kind == catalog.InRollup {
			request.Params = alterParams(pair.built)
		}
		for _, p := range j.table.Partitions {
			for i, tablet := range p.Tablets[pair.built.ID] {
				request.BaseTabletID, request.NewTabletID, request.Version = p.Tablets[pair.origin.ID][i].ID, tablet.ID, p.Visible
				c.fillTablet(b, c.tablets[tablet.ID], request)
			}
		}
	}
	return c.holdForTasks(&j.tableJob, b)
}

func alterParams(ix *catalog.Index) (params []agent.AlterParam) {
	for _, column := range ix.Columns {
		if column.Define != "" {
			params = append(params, agent.AlterParam{Column: column.Name, Expr: definition(column)})
		}
	}
	if where := viewFilter(ix); where != nil {
		params = append(params, agent.AlterParam{Column: agent.WhereSign, Expr: where})
	}
	return params
}

// fillTablet fails the batch if it loses a majority of the replicas. Fewer are cloned afterwards.
func (c *Cluster) fillTablet(b *batch, at *placement, request agent.AlterTabletRequest) {
	lost := 0
	for _, r := range at.Replicas {
		b.add(r.Backend, agent.Task{Type: agent.TaskAlter, Alter: &request}, func(result *agent.FinishTaskRequest) error {
			if result.Status.Code == wire.OK {
				r.Repaired(request.Version)
				return nil
			}
			r.Version, r.LastFailed, c.damaged[r] = -1, max(r.LastFailed, at.partition.Visible), at
			if lost++; 2*lost >= len(at.Replicas) {
				return refuse("schema change tasks failed, error reason: %s", result.Status.Text())
			}
			return nil
		})
	}
}

func (c *Cluster) finishAlterJob(j *alterJob) {
	t := j.table
	for i, pair := range j.pairs {
		if pair.built.Building = false; j.change != nil {
			t.Indexes = slices.DeleteFunc(t.Indexes, func(ix *catalog.Index) bool { return ix == pair.built })
			t.Indexes = slices.Insert(t.Indexes, slices.Index(t.Indexes, pair.origin), pair.built)
			pair.built.Name = pair.origin.Name
			c.eraseIndex(t, pair.origin)
		}
		j.pairs[i] = indexPair{origin: new(*pair.origin), built: new(*pair.built)} // later changes are not the job's
	}
	if j.change != nil {
		j.change.Apply()
	}
	c.endAlterJob(j, jobFinished)
}

func (c *Cluster) cancelAlterJob(j *alterJob, reason string) {
	for _, pair := range j.pairs {
		c.eraseIndex(j.table, pair.built)
	}
	j.message = reason
	c.endAlterJob(j, jobCancelled)
}

func (c *Cluster) endAlterJob(j *alterJob, state string) {
	if j.state, j.ended = state, time.Now(); len(j.db.openAlterJobs(j.table)) == 0 {
		j.table.State = catalog.Normal
	}
	c.recordAlterJob(j)
}

func (c *Cluster) recordAlterJob(j *alterJob) {
	payload := fields{
		"type": j.kind, "dbId": j.db.ID, "tableId": j.table.ID, "tableName": j.tableName, "jobId": j.id, "jobState": j.state,
		"rollupIndexId": 0, "baseIndexId": 0,
	}
	if j.sql != nil {
		payload["rawSql"] = j.sql
	}
	var r binlog.Record
	if j.kind == catalog.InRollup {
		base, rollup := j.pairs[0].origin, j.pairs[0].built
		payload["rollupIndexId"], payload["rollUpIndexName"], payload["baseIndexId"], payload["baseIndexName"] = rollup.ID, rollup.Name, base.ID, base.Name
	} else {
		origins := map[int64]int64{}
		for _, pair := range j.pairs {
			if origins[pair.built.ID] = pair.origin.ID; j.state == jobFinished {
				r.Drops.Indexes = append(r.Drops.Indexes, pair.origin.ID)
			}
		}
		payload["iim"] = origins
	}
	c.recordWith(j.db, j.table, wire.BinlogAlterJob, payload, r)
}

func (s *stmt) cancelAlter() error {
	db, t, err := s.target()
	if err != nil {
		return err
	}
	kind := catalog.InRollup
	if strings.Contains(s.Verb, "COLUMN") {
		kind = catalog.InSchemaChange
	}
	if t.State != kind {
		return refuse("Table[%s] is not under %s.", t.Name, kind)
	}
	// Doris cancels only the rollups that are named, also when none is.
	jobs := catalog.Filter(db.openAlterJobs(t), func(j *alterJob) bool {
		return kind != catalog.InRollup || slices.Contains(s.Names, fmt.Sprint(j.id))
	})
	if len(jobs) == 0 {
		return refuse("Table[%s] is not under %s. Maybe it has old alter job", t.Name, kind)
	}
	for _, j := range jobs {
		s.cancelAlterJob(j, "user cancelled")
	}
	return nil
}

// jobTime writes a time with milliseconds, as the lists of schema changes and index builds do.
func jobTime(at time.Time) any {
	if at.IsZero() {
		return nil
	}
	return at.UTC().Format("2006-01-02 15:04:05.000")
}

func (s *stmt) showAlterColumn() (*result, error) {
	r := newResult("JobId TableName CreateTime FinishTime IndexName IndexId OriginIndexId SchemaVersion TransactionId State Msg Progress Timeout")
	return r, s.eachAltered(catalog.InSchemaChange, func(j *alterJob, origin, built *catalog.Index) {
		r.add(j.id, j.tableName, jobTime(j.created), jobTime(j.ended), origin.Name, built.ID, origin.ID,
			fmt.Sprintf("%d:%d", built.SchemaVersion, built.SchemaHash), j.watershed, j.state, j.message, nil, j.timeout)
	})
}

func (s *stmt) showAlterRollup() (*result, error) {
	r := newResult("JobId TableName CreateTime FinishTime BaseIndexName RollupIndexName RollupId TransactionId State Msg Progress Timeout")
	return r, s.eachAltered(catalog.InRollup, func(j *alterJob, base, rollup *catalog.Index) {
		r.add(j.id, j.tableName, j.created, j.ended, base.Name, rollup.Name, rollup.ID, j.watershed, j.state, j.message, nil, j.timeout)
	})
}

func (s *stmt) eachAltered(kind catalog.TableState, visit func(j *alterJob, origin, built *catalog.Index)) error {
	db, err := s.database(s.DB)
	if err != nil {
		return err
	}
	for _, j := range db.alterJobs {
		for _, pair := range j.pairs {
			if j.kind == kind {
				visit(j, pair.origin, pair.built)
			}
		}
	}
	return nil
}

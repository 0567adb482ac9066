package fe

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

// A restoreJob makes the tablets that are missing, has each replica download into a
// snapshot of its own, and then has it move that snapshot in. It writes no binlog record,
// except for what clean_tables and clean_partitions drop.
type restoreJob struct {
	*copyJob
	restoreOptions
	info    *jobInfo
	sources map[string]*catalog.Table // the snapshot's, which become the target's
	objects string

	fillings []filling
	staged   []*catalog.Table // new tables and views, until they are in place

	prepared, downloaded time.Time
}

// A transfer is one replica's download.
type transfer struct {
	tabletSnapshot
	schemaHash int32
	from       indexInfo
	bucket     int
}

func (t transfer) dir() string { return fmt.Sprintf("%s/%d/%d", t.path, t.tablet, t.schemaHash) }

func (j *restoreJob) run(ctx context.Context) (err error) {
	if err := j.begin(); err != nil {
		return err
	}
	defer func() {
		if j.unclaim(); err != nil {
			j.undo()
		}
		j.sources, j.fillings, j.staged = nil, nil, nil
	}()
	if err := j.plan(); err != nil {
		return err
	}
	if err := j.create(ctx); err != nil {
		return err
	}
	j.prepared = time.Now()
	transfers, err := j.makeRoom(ctx)
	if err != nil {
		return err
	}
	j.snapshotted = time.Now()
	if err := j.download(ctx, transfers); err != nil {
		return err
	}
	j.downloaded = time.Now()
	if err := j.move(ctx, transfers); err != nil {
		return err
	}
	return j.commit()
}

// create makes the new tablets, and then lists the new tables and partitions, still empty.
func (j *restoreJob) create(ctx context.Context) error {
	tasks := j.cluster.newBatch()
	for _, f := range j.fillings {
		if f.fresh {
			tasks.createTablets(f.table, []*catalog.Partition{f.partition}, true)
		}
	}
	err := j.wait(ctx, "CREATING", tasks, func() error { return nil })
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return refuse("Failed to create replicas for restore: %v", err)
	}
	for _, f := range j.fillings {
		if f.fresh && !f.table.Has(f.partition) {
			f.table.Partitions = append(f.table.Partitions, f.partition)
		}
	}
	for _, t := range j.staged {
		if j.db.Table(t.Name) != nil {
			return refuse("Table %s already exist in db: %s", t.Name, j.db.Name)
		}
		j.db.Add(t)
	}
	return nil
}

// checkTargets calls the job off if something that it fills has been dropped.
func (j *restoreJob) checkTargets() error {
	if j.cluster.byID[j.db.ID] != j.db {
		return vanished("database %d has been dropped", j.db.ID)
	}
	for _, f := range j.fillings {
		if !j.db.Has(f.table) {
			return vanished("table %d has been dropped", f.table.ID)
		} else if !f.table.Has(f.partition) {
			return vanished("partition %d has been dropped", f.partition.ID)
		}
	}
	return nil
}

// makeRoom has each replica make the snapshot that it will download into.
func (j *restoreJob) makeRoom(ctx context.Context) (transfers []transfer, err error) {
	tasks := j.cluster.newBatch()
	fillings := j.fillings
	if j.info.Content == contentMetadata {
		fillings = nil
	}
	for _, f := range fillings {
		for ix, from := range f.indexes {
			for bucket, tablet := range f.partition.Tablets[ix.ID] {
				for _, r := range tablet.Replicas {
					tasks.insist(r.Backend, j.snapshotTask(tablet.ID, ix, 0), func(made *agent.FinishTaskRequest) {
						j.hold(r.Backend, tablet.ID, made)
						transfers = append(transfers, transfer{j.held[len(j.held)-1], ix.SchemaHash, from, bucket})
					})
				}
			}
		}
	}
	err = j.wait(ctx, "SNAPSHOTING", tasks, j.checkTargets)
	return transfers, err
}

// download waits as long as it takes: a task that fails is sent again.
func (j *restoreJob) download(ctx context.Context, transfers []transfer) error {
	byBackend := map[int64][]agent.RemoteSnapshot{}
	for _, t := range transfers {
		tablet := t.from.Order[t.bucket]
		backend, path := j.info.Backends[tablet], j.info.Paths[tablet]
		address, known := j.info.Access.Backends[backend]
		switch {
		case path == "":
			return vanished("failed to get remote snapshot path of tablet: %d", tablet)
		case !known:
			return vanished("failed to get remote be address of be: %d", backend)
		}
		byBackend[t.backend] = append(byBackend[t.backend], agent.RemoteSnapshot{
			LocalTabletID: t.tablet, LocalPath: t.dir(), RemoteTabletID: tablet, RemoteBackend: backend, RemoteToken: j.info.Access.Token,
			RemoteAddress: wire.Address{Host: address.IP, Port: address.Port}, RemotePath: fmt.Sprintf("%s/%d/%d", path, tablet, t.from.SchemaHash),
		})
	}
	tasks := j.cluster.newBatch()
	for _, backend := range slices.Sorted(maps.Keys(byBackend)) {
		for some := range slices.Chunk(byBackend[backend], max(1, int(j.cluster.settings.Int("restore_download_snapshot_batch_size")))) {
			tasks.insist(backend, agent.Task{Type: agent.TaskDownload, Download: &agent.DownloadRequest{JobID: j.id, Snapshots: some}}, ignoreResult)
		}
	}
	return j.wait(ctx, "DOWNLOADING", tasks, j.checkTargets)
}

func (j *restoreJob) move(ctx context.Context, transfers []transfer) error {
	tasks := j.cluster.newBatch()
	for _, t := range transfers {
		request := &agent.MoveRequest{TabletID: t.tablet, SchemaHash: t.schemaHash, Source: t.dir(), JobID: j.id}
		tasks.insist(t.backend, agent.Task{Type: agent.TaskMove, Move: request}, ignoreResult)
	}
	return j.wait(ctx, "COMMITTING", tasks, j.checkTargets)
}

func (j *restoreJob) commit() error {
	for j.atomic && len(j.staged) > 0 {
		if err := j.swapIn(j.staged[0]); err != nil {
			return err
		}
		j.staged = j.staged[1:]
	}
	for _, f := range j.fillings {
		if p, version := f.partition, f.source.Version; !f.fresh { // the version may be a lower one
			p.Visible, p.Committed, p.VisibleTime = version, version, time.Now()
			for _, r := range allReplicas(p) {
				r.Version, r.LastSuccess, r.LastFailed = version, version, 0
			}
		}
	}
	for name := range j.info.Tables {
		if t := j.local(name); t != nil && t.Kind == catalog.OLAP {
			t.MarkSynced()
			t.Touch(time.Now())
			j.reparseViews(t, j.sources[name])
		}
	}
	j.clean()
	return nil
}

// swapIn gives an atomic restore's table or view its name. What had the name is erased.
func (j *restoreJob) swapIn(t *catalog.Table) error {
	name := strings.TrimPrefix(t.Name, catalog.AtomicRestorePrefix)
	switch old := j.db.Table(name); {
	case !j.db.Has(t):
		return refuse("replace table failed, the temp table %s is not found", t.Name)
	case old != nil && old.Kind != t.Kind:
		return refuse("replace table failed, the origin table %s is not %s table, it is %s", name, t.Kind, old.Kind)
	case old != nil:
		j.db.Remove(old)
		j.cluster.erase(old.Partitions...)
	}
	j.db.Remove(t)
	t.Rename(name)
	j.db.Add(t)
	return nil
}

// reparseViews settles the expressions of a table's synchronous materialized views. Doris has
// them only from parsing a view's first statement again, which names the table: so a new table
// is without them unless something has that name, and one restored in place can get them back.
func (j *restoreJob) reparseViews(t, source *catalog.Table) {
	for _, ix := range t.Indexes[1:] {
		from := source.Index(ix.Name)
		if ix.Query == "" || from == nil {
			continue
		}
		parses := j.resolves(ix)
		for i := range min(len(ix.Columns), len(from.Columns)) {
			if c := &ix.Columns[i]; parses {
				c.Define = cmp.Or(c.Define, from.Columns[i].Define)
			} else if t == source {
				c.Define = ""
			}
		}
	}
}

// resolves reports whether the table and the columns that a materialized view names exist.
// Unless the statement names a database, that is the source's, even on another cluster.
func (j *restoreJob) resolves(ix *catalog.Index) bool {
	q, err := syntax.ParseQuery(ix.Query)
	if err != nil {
		return false
	}
	name := q.Selects[0].From[0].Name
	db := j.cluster.databases[cmp.Or(name.DB, j.info.Database)]
	if db == nil || db.Table(name.Table) == nil {
		return false
	}
	missing := func(column string) bool { return db.Table(name.Table).Columns().Find(column) == nil }
	return !slices.ContainsFunc(ix.Columns, func(c catalog.Column) bool { return slices.ContainsFunc(c.Uses, missing) })
}

// clean drops what the snapshot lacks. It goes by the source's names, so under an alias it
// drops the very table that was restored.
func (j *restoreJob) clean() {
	for _, t := range j.db.Tables() {
		listed, isTable := j.info.Tables[t.Name]
		switch {
		case t.Kind == catalog.OLAP && isTable:
			for _, p := range t.Select(false) {
				if _, kept := listed.Partitions[p.Name]; !kept && j.cleanPartitions {
					j.cluster.dropPartition(j.db, t, p, false)
				}
			}
		case j.cleanTables && (t.Kind == catalog.OLAP || t.Kind == catalog.View && !slices.Contains(j.info.viewNames(), t.Name)):
			t.State = catalog.Normal
			j.cluster.drop(j.db, t, false)
		}
	}
}

func (j *restoreJob) unclaim() {
	for name := range j.info.Tables {
		t := j.local(name)
		if t == nil {
			continue
		}
		if t.InAtomicRestore = false; t.State == catalog.InRestore || t.State == catalog.InRestoreWithLoad {
			t.State = catalog.Normal
		}
		for _, p := range t.Partitions {
			p.Restoring = false
		}
	}
}

// undo removes what the job has added, short of the tables that it has swapped in.
func (j *restoreJob) undo() {
	for _, t := range j.staged {
		if j.db.Has(t) {
			j.db.Remove(t)
		}
	}
	for _, f := range j.fillings {
		if swapped := j.atomic && j.db.Has(f.table); f.fresh && !swapped {
			f.table.RemovePartitions(f.partition)
			j.cluster.erase(f.partition)
		}
	}
}

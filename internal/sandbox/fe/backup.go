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
	"github.com/dorisync/dorisync/internal/sandbox/fe/binlog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

// A backupJob makes a local snapshot: the metadata stays here, and the data on the backends.
type backupJob struct {
	*copyJob
	sources   []*syntax.Source
	content   string
	commitSeq int64 // of the statement, and so below every table's barrier

	tables   map[string]*catalog.Table // copies
	barriers map[int64]int64           // by table id

	meta, jobInfo []byte // once it has finished
}

func (s *stmt) backup() error {
	dbName, label, props := cmp.Or(s.DB, s.current), s.Name.Table, s.Props.Clone()
	if dbName == "" {
		return refuse("No database selected")
	}
	names := catalog.Map(s.Sources, func(source *syntax.Source) syntax.Name { return source.Name })
	timeout, timeoutErr := s.takeTimeout(props)
	if _, given := s.Props["timeout"]; given && timeoutErr == nil && !s.old() {
		timeoutErr = refuse("java.lang.UnsupportedOperationException")
	}
	content, contentErr := backupContent(props)
	j, err := s.newCopyJob(s.Arg, dbName, label, timeout)
	if err = cmp.Or(catalog.CheckLabel(label), checkObjects(names), timeoutErr, contentErr, err); err != nil {
		return err
	}
	j.backup = &backupJob{copyJob: j, content: content, commitSeq: s.journal()}
	if j.backup.sources, err = s.backupSources(j.db); err != nil {
		return err
	}
	j.start("", j.backup.run)
	return nil
}

func backupContent(props catalog.Props) (string, error) {
	if kind, given := props.Take("type"); given && !catalog.HasName([]string{"FULL", "INCREMENTAL"}, kind) {
		return "", refuse("Invalid backup job type: %s", kind)
	}
	content, given := props.Take("content")
	switch {
	case given && !catalog.HasName([]string{contentAll, contentMetadata}, content):
		return "", refuse("Invalid backup job content:%s", content)
	case len(props) > 0:
		return "", refuse("Unknown backup job properties: %s", keyList(props))
	}
	return cmp.Or(strings.ToUpper(content), contentAll), nil
}

func keyList(props catalog.Props) string {
	return "[" + strings.Join(catalog.HashOrder(maps.Keys(props)), ", ") + "]"
}

// backupSources lists the tables that the statement means, and checks that they can be copied.
func (s *stmt) backupSources(db *database) ([]*syntax.Source, error) {
	sources := slices.SortedFunc(slices.Values(s.Sources), func(a, b *syntax.Source) int { return cmp.Compare(a.Table, b.Table) })
	if aliased := catalog.Find(sources, func(source *syntax.Source) bool { return source.Alias != "" }); aliased != nil {
		return nil, refuse("Can not set alias for table in Backup Command: %s", describeSource(db.Name, aliased))
	}
	if s.Exclude || len(sources) == 0 {
		sources = nil
		for _, name := range catalog.HashOrder(slices.Values(tableNames(db.Tables()))) {
			if !slices.ContainsFunc(s.Sources, func(excluded *syntax.Source) bool { return excluded.Table == name }) {
				sources = append(sources, &syntax.Source{Name: syntax.Name{Table: name}})
			}
		}
	}
	for _, source := range sources {
		t, err := db.Known(source.Table)
		switch {
		case err != nil:
			return nil, err
		case t.Temporary && len(sources) == 1:
			return nil, refuse("Table %s is a temporary table, do not support backup", t.Name)
		case t.Kind == catalog.OLAP && !t.Temporary:
			if err := s.checkBackupPartitions(t, source.Partitions); err != nil {
				return nil, err
			}
		}
	}
	return catalog.Filter(sources, func(source *syntax.Source) bool { return !db.Table(source.Table).Temporary }), nil
}

func (c *Cluster) checkBackupPartitions(t *catalog.Table, listed syntax.Partitions) error {
	switch strict := !c.settings.Bool("ignore_backup_tmp_partitions"); {
	case strict && len(t.Select(true)) > 0:
		return refuse("Do not support backup table %s with temp partitions", t.Name)
	case strict && listed.Temp:
		return refuse("Do not support backup temp partitions in table %s", t.Name)
	}
	for _, name := range listed.Names {
		if !t.HasPartitionName(name) {
			return refuse("Unknown partition %s in table%s", name, t.Name)
		}
	}
	return nil
}

func describeSource(db string, source *syntax.Source) string {
	text := db + "." + source.Table
	if names := source.Partitions.Names; names != nil {
		text += "PARTITIONS (" + strings.Join(names, ", ") + ")"
	}
	if source.Alias != "" {
		text += " AS " + source.Alias
	}
	return text
}

func (j *backupJob) objects() string {
	return catalog.Join(j.sources, ", ", func(source *syntax.Source) string { return "[" + describeSource(j.dbName, source) + "]" })
}

func (j *backupJob) run(ctx context.Context) error {
	c := j.cluster
	// Nothing is journaled until the snapshots are made, so a new master starts over.
	for epoch := int64(0); epoch != c.epoch; {
		epoch = c.epoch
		tasks := c.newBatch()
		if err := j.freeze(tasks); err != nil {
			tasks.end(err)
			return err
		}
		if err := j.wait(ctx, "SNAPSHOTING", tasks, func() error { return nil }); err != nil {
			return err
		}
	}
	j.snapshotted = time.Now()
	j.meta, j.jobInfo = encodeMeta(j.tables), []byte(binlog.Encode(j.describe()))
	j.tables, j.held, c.snapshots[j.label] = nil, nil, j.copyJob
	return nil
}

// freeze fixes the snapshot's content. It looks the tables up by name again.
func (j *backupJob) freeze(tasks *batch) error {
	if err := j.begin(); err != nil {
		return err
	}
	c, found := j.cluster, false
	j.tables, j.barriers, j.held = map[string]*catalog.Table{}, map[int64]int64{}, nil
	for _, source := range j.sources {
		t := j.db.Table(source.Table)
		if t == nil && c.old() {
			return vanished("table %s does not exist", source.Table)
		}
		if found = found || t != nil; t == nil || t.Kind == catalog.AsyncView {
			continue
		}
		if err := j.freezeTable(tasks, t, source.Partitions.Names); err != nil {
			return err
		}
	}
	switch limit := int(c.settings.Int("max_backup_tablets_per_job")); {
	case !found && !c.old():
		return vanished("no valid tables found for backup")
	case len(tasks.pending) > limit:
		return refuse("the num involved tablets %d exceeds the limit %d (max_backup_tablets_per_job)", len(tasks.pending), limit)
	}
	return nil
}

func (j *backupJob) freezeTable(tasks *batch, t *catalog.Table, partitions []string) error {
	for _, name := range partitions {
		if t.Partition(name, true) != nil {
			return vanished("backup tmp partition %s in table %s is not supported", name, t.Name)
		} else if t.Partition(name, false) == nil {
			return vanished("partition %s does not exist in table %s", name, t.Name)
		}
	}
	copied := snapshotOf(t, partitions)
	if j.tables[t.Name] = copied; t.Kind == catalog.View || j.content == contentMetadata {
		return nil
	}
	barrier := binlog.Record{Unjournaled: true}
	barrier.CommitSeq = j.cluster.journal()
	j.barriers[t.ID] = barrier.CommitSeq
	j.cluster.recordWith(j.db, t, wire.BinlogBarrier, fields{
		"dbId": j.db.ID, "dbName": j.db.Name, "tableId": t.ID, "tableName": t.Name, "binlogType": 0,
	}, barrier)

	for _, p := range copied.Partitions {
		for _, ix := range copied.Indexes {
			for _, tablet := range p.Tablets[ix.ID] {
				// Whether the replica's backend is alive plays no part.
				r := catalog.Find(tablet.Replicas, func(r *catalog.Replica) bool { return r.LastFailed == 0 && r.Version >= p.Visible })
				if r == nil {
					return refuse("failed to choose replica to make snapshot for tablet %d. visible version: %d", tablet.ID, p.Visible)
				}
				tasks.add(r.Backend, j.snapshotTask(tablet.ID, ix, p.Visible), func(made *agent.FinishTaskRequest) error {
					switch made.Status.Code {
					case wire.OK:
						j.hold(r.Backend, tablet.ID, made)
						return nil
					case wire.TabletMissing:
						return j.leaveOut(copied, p)
					case wire.NotImplemented:
						return refuse("make snapshot failed, currently not support backup tablet with cooldowned remote data")
					default:
						return errRetry
					}
				})
			}
		}
	}
	return nil
}

// leaveOut takes a table or a partition that has been dropped meanwhile out of the snapshot.
func (j *backupJob) leaveOut(copied *catalog.Table, p *catalog.Partition) error {
	switch t := j.db.TableByID(copied.ID); {
	case j.cluster.old() || t != nil && slices.Contains(partitionIDs(t.Partitions), p.ID):
		return vanished("make snapshot failed, failed to get tablet, table will be dropped or truncated")
	case t == nil:
		delete(j.tables, copied.Name)
	default:
		copied.RemovePartitions(p)
	}
	return nil
}

func (j *backupJob) describe() *jobInfo {
	info := &jobInfo{
		Name: j.label, Database: j.dbName, ID: j.db.ID, BackupTime: j.created.UnixMilli(), Content: j.content, Result: "succeed",
		Tables: map[string]tableInfo{}, Others: otherObjects{Views: []viewInfo{}, ODBCTables: []struct{}{}, ODBCResources: []struct{}{}},
		Backends: map[int64]int64{}, Paths: map[int64]string{}, Barriers: j.barriers, Aliases: map[string]string{}, MetaVersion: metaVersion,
	}
	_, _ = fmt.Sscanf(j.cluster.version(), "doris-%d.%d.%d", &info.Major, &info.Minor, &info.Patch) // it has that form
	made := map[int64]tabletSnapshot{}
	for _, s := range j.held {
		made[s.tablet] = s
	}
	for _, name := range catalog.HashOrder(maps.Keys(j.tables)) {
		t := j.tables[name]
		if t.Kind == catalog.View {
			info.Others.Views = append(info.Others.Views, viewInfo{t.ID, name})
			continue
		}
		info.Tables[name] = tableInfo{ID: t.ID, Partitions: map[string]partitionInfo{}}
		for _, p := range t.Partitions {
			indexes := map[string]indexInfo{}
			for _, ix := range t.Indexes {
				indexes[ix.Name] = info.addTablets(ix, p.Tablets[ix.ID], made)
			}
			info.Tables[name].Partitions[p.Name] = partitionInfo{ID: p.ID, Version: p.Visible, Indexes: indexes}
		}
	}
	return info
}

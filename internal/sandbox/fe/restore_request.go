package fe

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

// restoreOptions are a restore's properties and flags.
type restoreOptions struct {
	replicas catalog.Allocation

	keepReplicas, keepDynamic, keepColocation, allowLoad bool
	atomic, force, cleanTables, cleanPartitions          bool
}

// restoreBySQL always fails, since the local repository is the only one.
func (s *stmt) restoreBySQL() error {
	if s.Arg == wire.LocalRepository {
		return refuse("restore from the local repo via SQL call is not supported")
	}
	return refuse("Repository %s does not exist", s.Arg)
}

func (f *frontend) restoreSnapshot(ctx context.Context, req *wire.RestoreSnapshotRequest) (*wire.Result, error) {
	c := f.cluster
	switch {
	case req.Meta == nil:
		return nil, notSet("meta")
	case req.JobInfo == nil:
		return nil, notSet("job_info")
	}
	if err := c.login(credentials{req.User, req.Password, peerHost(ctx)}, privLoad, req.DB); err != nil {
		return nil, err
	}
	j := &restoreJob{}
	if err := j.unpack(req); err != nil {
		return nil, err
	}
	if req.Properties == nil {
		return nil, failure{wire.InternalError, "properties is null"}
	}
	// Doris checks the privilege again, this time for the user at any host.
	if a := c.exactAccount(syntax.User{Name: req.User, Host: "%"}); a == nil || !a.may(privLoad, req.DB, "") {
		return nil, lacks(privLoad)
	}
	props := catalog.Props(req.Properties).Clone()
	timeout, timeoutErr := c.takeTimeout(props)
	var optionsErr, slotErr error
	j.restoreOptions, optionsErr = c.restoreOptions(req, props)
	j.copyJob, slotErr = c.newCopyJob(req.RepoName, req.DB, req.Label, timeout)
	err := cmp.Or(catalog.CheckLabel(req.Label), checkRefs(req.TableRefs), timeoutErr, optionsErr, slotErr, j.info.checkAccess(), j.info.choose(req.TableRefs))
	if err != nil {
		return nil, err
	}
	j.restore, j.objects, j.keepReplicas = j, j.info.summary(), j.keepReplicas && !j.info.Forced
	j.start("restore job with label: "+j.label+"  timeout.", j.run)
	return &wire.Result{}, nil
}

func (j *restoreJob) unpack(req *wire.RestoreSnapshotRequest) error {
	meta, info, step := req.Meta, req.JobInfo, "deserialize"
	var metaErr, infoErr, err error
	if req.Compressed {
		step = "decompress"
		meta, metaErr = decompress(meta)
		info, infoErr = decompress(info)
	} else if isCompressed(meta) || isCompressed(info) {
		return refuse("The request is compressed, but the config `enable_restore_snapshot_rpc_compressed` is not enabled.")
	}
	if j.sources, j.info, err = decodeSnapshot(meta, info); errors.Join(metaErr, infoErr, err) != nil {
		return refuse("%s meta and job info failed", step)
	}
	return nil
}

func (c *Cluster) restoreOptions(req *wire.RestoreSnapshotRequest, props catalog.Props) (o restoreOptions, err error) {
	if o.replicas, err = props.TakeAllocation(""); err != nil {
		return o, err
	}
	if o.replicas == nil {
		o.replicas = catalog.Allocation{catalog.DefaultTag: 3}
	} else if _, byTag := req.Properties["replication_allocation"]; byTag {
		if _, err := c.chooseBackends(o.replicas, ""); err != nil {
			return o, err
		}
	}
	flags := map[string]*bool{
		"reserve_replica": &o.keepReplicas, "reserve_dynamic_partition_enable": &o.keepDynamic, "allow_load": &o.allowLoad,
		"atomic_restore": &o.atomic, "clean_tables": &o.cleanTables, "clean_partitions": &o.cleanPartitions, catalog.PropSynced: new(bool),
	}
	if !c.old() {
		flags["reserve_colocate"], flags["force_replace"] = &o.keepColocation, &o.force
	}
	for name, flag := range flags {
		*flag = props.Bool(name)
		if text, given := props.Take(name); given && !*flag && !strings.EqualFold(text, "false") {
			return o, refuse("Invalid boolean property %s value: %s", name, text)
		}
	}
	delete(props, "backup_timestamp")
	if delete(props, "meta_version"); len(props) > 0 {
		return o, refuse("Unknown restore job properties: %s", keyList(props))
	}
	o.atomic, o.cleanTables, o.cleanPartitions = o.atomic || req.AtomicRestore, o.cleanTables || req.CleanTables, o.cleanPartitions || req.CleanPartitions
	o.force = o.atomic && (o.force || req.ForceReplace && !c.old())
	return o, nil
}

// checkRefs vets a request's tables. Doris takes a dot in a name for the end of a database's.
func checkRefs(refs []wire.TableRef) error {
	err := checkObjects(catalog.Map(refs, func(ref wire.TableRef) syntax.Name {
		dot := strings.LastIndex(ref.Table, ".")
		return syntax.Name{DB: ref.Table[:max(dot, 0)], Table: ref.Table[dot+1:]}
	}))
	taken := catalog.Map(refs, func(ref wire.TableRef) string { return ref.Table })
	for _, ref := range refs {
		if ref.Alias == nil {
			continue
		}
		if slices.Contains(taken, *ref.Alias) {
			return cmp.Or(err, refuse("Duplicated alias name: %s", *ref.Alias))
		}
		taken = append(taken, *ref.Alias)
	}
	return err
}

func (info *jobInfo) checkAccess() error {
	switch {
	case info.Access == nil:
		return refuse("Invalid job extra info empty")
	case info.Access.Backends == nil:
		return refuse("Invalid job extra info be network map")
	case info.Access.Token == "":
		return refuse("Invalid job extra info token")
	}
	return nil
}

// choose leaves out the tables and views that refs, if there are any, do not list.
func (info *jobInfo) choose(refs []wire.TableRef) error {
	if len(refs) == 0 {
		return nil
	}
	listed, views := map[string]bool{}, info.viewNames()
	info.Aliases = catalog.Props(info.Aliases).Clone()
	for _, ref := range refs {
		if _, isTable := info.Tables[ref.Table]; !isTable && !slices.Contains(views, ref.Table) {
			return refuse("Table %s does not exist in snapshot %s", ref.Table, info.Name)
		}
		if listed[ref.Table] = true; ref.Alias != nil {
			info.Aliases[ref.Table] = *ref.Alias
		}
	}
	maps.DeleteFunc(info.Tables, func(name string, _ tableInfo) bool { return !listed[name] })
	info.Others.Views = slices.DeleteFunc(info.Others.Views, func(v viewInfo) bool { return !listed[v.Name] })
	return nil
}

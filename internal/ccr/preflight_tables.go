package ccr

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// quickTables is how many tables, the largest, are looked into while a job is being created.
const quickTables = 50

// surveyed is a table that the job would take. Only its name and counts are always known.
type surveyed struct {
	name              string
	tablets, replicas int64
	async             bool

	definition doris.Definition
	bytes      int64
	temporary  bool // it has such partitions
	onSSD      bool
}

// survey reads the source's tables, and warns of those that will not be replicated.
func (p *preflight) survey(ctx context.Context) {
	if p.database == nil {
		return
	} else if err := p.listTables(ctx); err != nil {
		p.Skip("tables", "the source's tables, and the settings that depend on their size: %v", err)
		return
	}
	read := p.tables
	if p.quick && len(read) > quickTables {
		p.Skip("tables", "the definitions and sizes of all but the %d largest tables; 'dorisync check' reads them all", quickTables)
		read = read[:quickTables]
	}
	var group errgroup.Group
	group.SetLimit(definitionsAtOnce)
	for _, t := range read {
		group.Go(func() error { return unless(doris.ErrNoTable, p.readTable(ctx, t)) })
	}
	if err := group.Wait(); err != nil {
		p.Skip("tables", "some of the source's tables: %v", err)
	}
	p.judgeTables()
	p.judgePlacement(ctx)
}

func (p *preflight) listTables(ctx context.Context) error {
	var names []string // nil for all
	if p.spec.IsTableJob() {
		names = []string{p.spec.Source.Table}
	}
	catalog, err := readCatalog(ctx, p.source, p.spec.Source.Database, names)
	if err != nil {
		return err
	}
	state := plan.New(job.Job{Spec: p.spec})
	for _, meta := range catalog.Tables {
		if names == nil && state.TargetName(meta.Name) == "" {
			continue
		}
		t := &surveyed{name: meta.Name, tablets: int64(plan.Tablets(meta)), async: meta.IsAsyncView()}
		for _, partition := range meta.Partitions {
			for _, index := range partition.Indexes {
				for _, tablet := range index.Tablets {
					t.replicas += int64(len(tablet.Replicas))
				}
			}
		}
		p.tables = append(p.tables, t)
	}
	slices.SortFunc(p.tables, func(a, b *surveyed) int {
		return cmp.Or(cmp.Compare(b.tablets, a.tablets), cmp.Compare(a.name, b.name))
	})
	return nil
}

func readCatalog(ctx context.Context, c *doris.Cluster, database string, names []string) (*doris.Catalog, error) {
	if names == nil {
		return c.Catalog(ctx, database)
	}
	return c.TablesByName(ctx, database, names...)
}

func (p *preflight) readTable(ctx context.Context, t *surveyed) (err error) {
	database := p.spec.Source.Database
	t.definition, err = p.source.Definition(ctx, database, t.name)
	if t.async = t.async || errors.Is(err, doris.ErrAsyncView); t.async {
		return nil
	} else if err != nil {
		return err
	}
	temporary, err := p.source.TempPartitions(ctx, database, t.name)
	if err != nil {
		return err
	}
	t.temporary, t.onSSD = len(temporary) > 0, strings.EqualFold(t.definition.Properties["storage_medium"], "ssd")
	t.bytes, err = p.source.Size(ctx, database, t.name)
	return err
}

// named lists some of the tables that match, or returns "".
func (p *preflight) named(match func(*surveyed) bool) string {
	var names []string
	for _, t := range p.tables {
		if match(t) {
			names = append(names, t.name)
		}
	}
	return job.Some(names)
}

func (p *preflight) judgeTables() {
	has := func(key, value string) func(*surveyed) bool {
		return func(t *surveyed) bool { return !p.spec.IsTableJob() && t.definition.Properties[key] == value }
	}
	unlogged := func(t *surveyed) bool {
		return !p.spec.IsTableJob() && len(t.definition.Properties) > 0 && !t.definition.BinlogEnabled()
	}
	if names := p.named(unlogged); names != "" {
		p.Warn("binlog", "the binlog of these tables is off, so they are halted: %s; turn it on with 'dorisync check --fix'", names)
	}
	if names := p.named(has("light_schema_change", "false")); names != "" {
		p.Warn("tables", `each change of a column costs these tables a recopy: %s; set their "light_schema_change" to "true"`, names)
	}
	if names := p.named(func(t *surveyed) bool { return t.definition.Properties["storage_policy"] != "" }); names != "" {
		p.Warn("tables", "Doris cannot back these tables up once their storage policy has cooled any data: %s; exclude them, or copy them before that", names)
	}
	if names := p.named(func(t *surveyed) bool { return t.async }); names != "" {
		p.Warn("tables", "asynchronous materialized views are not replicated: %s; create them on the target, and exclude them", names)
	}
}

// judgePlacement is about the tables that keep the source's replicas or media.
func (p *preflight) judgePlacement(ctx context.Context) {
	alive := int64(len(p.dest.alive))
	if alive == 0 {
		return
	}
	crowded := func(t *surveyed) bool {
		return int64(allocated(t.definition.Properties["replication_allocation"])) > alive
	}
	if names := p.named(crowded); names != "" && p.spec.Allocation() == "" {
		p.Warn("placement", "these tables have more replicas than the dest cluster's %d live BEs: %s; set replication_num, or add BEs", alive, names)
	}
	names := p.named(func(t *surveyed) bool { return t.onSSD })
	if names == "" || p.spec.Medium == job.MediumHDD || p.spec.Medium == job.MediumSSD {
		return
	}
	if lacks, err := p.lacksMedium(ctx, "SSD"); err != nil {
		p.Skip("placement", "the dest cluster's disks: %v", err)
	} else if lacks && p.spec.Medium == job.MediumSame {
		p.Warn("placement", "these tables are on SSD, which the dest cluster lacks: %s; set storage_medium to adaptive", names)
	}
}

// clashes lists what the first copy of a database job would displace.
func (p *preflight) clashes(ctx context.Context) {
	if !p.dest.up || p.exists || p.spec.IsTableJob() || len(p.tables) == 0 {
		return
	}
	objects, err := p.target.Objects(ctx, p.spec.Target.Database)
	if unless(doris.ErrNoDatabase, err) != nil {
		p.Skip("tables", "the target's tables: %v", err)
	} else if names := p.named(func(t *surveyed) bool { return objects[t.name] != 0 }); names != "" {
		p.Warn("tables", "the first copy displaces these tables of the target, and the recycler deletes them later: %s; rename or exclude those that are to stay", names)
	}
}

// enableBinlogs turns on what is off. Doris wants the binlog of every table on before the
// database's, be it one that the job takes or not.
func (p *preflight) enableBinlogs(ctx context.Context) {
	at := p.spec.Source
	properties, err := p.source.DatabaseProperties(ctx, at.Database)
	objects := map[string]doris.ObjectKind{at.Table: doris.TableObject}
	if err == nil && !p.spec.IsTableJob() {
		objects, err = p.source.Objects(ctx, at.Database)
	}
	if err != nil {
		return // the checks that follow say why
	}
	ttl, whole := max(lifetimeOf(properties), 24*time.Hour, 3*p.spec.Delay), !p.spec.IsTableJob() && properties["binlog.enable"] != "true"
	var turned []string
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		if objects[name] != doris.TableObject || !whole && !p.spec.Selects(name) {
			continue
		}
		var found doris.Enabled
		if found, err = p.source.EnableTableBinlog(ctx, at.Database, name, ttl); err != nil {
			break
		} else if found == doris.TurnedOn {
			turned = append(turned, name)
		}
	}
	if turned != nil {
		p.Add(job.SeverityFixed, "binlog", "the binlog of these tables is now on: %s", job.Some(turned))
	}
	if err == nil && whole {
		if err = p.source.EnableDatabaseBinlog(ctx, at.Database, ttl); err == nil {
			p.Add(job.SeverityFixed, "binlog", "the binlog of database %s is now on, and kept for %s", at.Database, ttl)
		}
	}
	if err != nil {
		p.Refuse("binlog", "a binlog could not be turned on: %v; run 'dorisync enable-binlog' with an account that has ALTER_PRIV on the source", err)
	}
}

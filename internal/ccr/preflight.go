package ccr

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// Preflight makes sure that a job can start, and only then creates its target database.
// It returns the job's first events: its addresses, and what deserves a warning.
func (e *Engine) Preflight(ctx context.Context, spec job.Spec) ([]job.Event, error) {
	p := e.newPreflight(spec)
	defer p.release()
	p.quick = true
	p.run(ctx)
	events, err := p.Verdict()
	if err != nil {
		return nil, err
	}
	return events, createDatabase(ctx, p.target, spec.Target.Database)
}

// Check lists what is wrong with a job's clusters. A job with no id is yet to be created.
// It changes nothing, but with fix it first turns the source's binlogs on.
func (e *Engine) Check(ctx context.Context, j job.Job, fix bool) (job.Findings, error) {
	p := e.newPreflight(j.Spec)
	defer p.release()
	if p.exists = j.ID != ""; p.exists {
		state, _, err := e.status(ctx, j, job.Report{})
		if err != nil {
			return nil, err
		}
		p.source.Remember(state.SourceFrontends)
		p.target.Remember(state.TargetFrontends)
		p.spec.Source.Table = cmp.Or(state.Follows, p.spec.Source.Table)
	}
	if fix {
		p.enableBinlogs(ctx)
	}
	p.run(ctx)
	return p.Findings, nil
}

// ThriftPort returns the one that an endpoint's FE tells, or 0 if it does not. Why it does not is
// for the preflight to say.
func (e *Engine) ThriftPort(ctx context.Context, role string, at job.Endpoint) int {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cluster := doris.Open(e.Secrets.Doris(role, at))
	defer cluster.Close()
	port, _ := cluster.ThriftPort(ctx)
	return port
}

// A preflight gathers findings. Only what a job cannot begin without is an error, and those
// messages keep ccr-syncer's beginnings, which operators' scripts look for.
type preflight struct {
	clusters
	job.Findings
	spec      job.Spec
	exists    bool // the job does, so what is on the target is its own
	quick     bool // somebody waits for the job to be created
	src, dest inspected

	database map[string]string // the source's properties; nil if they cannot be read
	tables   []*surveyed
}

// inspected is one side's cluster, and what has been found out about it.
type inspected struct {
	*doris.Cluster
	name     string // as in ccr-syncer's requests
	at       job.Endpoint
	up       bool
	settings doris.Settings // nil if the account may not read them
	unread   []string       // the settings that were wanted all the same
	alive    map[int64]doris.Backend
	// backends has the settings of those that told them.
	backends map[int64]doris.Settings
}

func (e *Engine) newPreflight(spec job.Spec) *preflight {
	c := e.connect(spec)
	return &preflight{
		clusters: c, spec: spec.WithDefaults(),
		src: inspected{Cluster: c.source, name: "src", at: spec.Source}, dest: inspected{Cluster: c.target, name: "dest", at: spec.Target},
	}
}

func (p *preflight) sides() []*inspected { return []*inspected{&p.src, &p.dest} }

func (p *preflight) run(ctx context.Context) {
	for _, check := range []func(context.Context, *inspected){p.frontend, p.backends} {
		for _, s := range p.sides() {
			check(ctx, s)
		}
	}
	for _, check := range []func(context.Context){p.placement, p.sourceData, p.distinct, p.targetTable, p.mark} {
		check(ctx)
	}
	if p.quick { // what follows refuses nothing, and need not keep a new job waiting
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, quickAdvice)
		defer cancel()
	}
	for _, check := range []func(context.Context){p.versions, p.privileges, p.survey, p.clashes, p.otherHops} {
		check(ctx)
	}
	p.retention()
	p.tableSettings()
	p.sizeSettings()
	for _, s := range p.sides() {
		if len(s.unread) > 0 {
			p.Skip("settings", "the %s FE's %s, which only an account with ADMIN_PRIV can check", s.name, job.Some(s.unread))
		}
	}
}

const quickAdvice = 10 * time.Second

// failed makes an error of a call that a job cannot do without.
func (p *preflight) failed(topic string, err error) bool {
	if err != nil {
		p.Refuse(topic, "%v", err)
	}
	return err != nil
}

func (p *preflight) sourceData(ctx context.Context) {
	if !p.src.up {
		return
	}
	at := p.spec.Source
	properties, err := p.source.DatabaseProperties(ctx, at.Database)
	switch {
	case errors.Is(err, doris.ErrNoDatabase):
		p.Refuse("tables", "src database %s not exists; check its name", at.Database)
	case errors.Is(err, doris.ErrDenied):
		p.Refuse("privileges", "src database %s not exists, or the user %s has no privilege on it; grant SELECT_PRIV, LOAD_PRIV and SHOW_VIEW_PRIV", at.Database, at.User)
	case p.failed("tables", err):
	case p.spec.IsTableJob():
		p.database = properties
		p.sourceTable(ctx)
	default:
		if p.database = properties; properties["binlog.enable"] != "true" {
			p.AddText(job.SeverityError, "binlog", binlogOff(at).Error()+", after the same for each table; 'dorisync enable-binlog' does both")
		}
	}
}

func (p *preflight) sourceTable(ctx context.Context) {
	at := p.spec.Source
	catalog, err := p.source.TablesByName(ctx, at.Database, at.Table)
	if p.failed("tables", err) {
		return
	} else if catalog.Named(at.Table) == nil {
		p.Refuse("tables", "src table %s.%s not exists, or is not an OLAP table; check its name", at.Database, at.Table)
		return
	}
	definition, err := p.source.Definition(ctx, at.Database, at.Table)
	if !p.failed("tables", err) && (!definition.BinlogEnabled() || definition.Properties["light_schema_change"] != "true") {
		p.Refuse("binlog", `src table %s.%s only support property: "binlog.enable" and "light_schema_change" both "true"; set them with ALTER TABLE`, at.Database, at.Table)
	}
}

// distinct refuses a job that would copy something onto itself.
func (p *preflight) distinct(ctx context.Context) {
	source, target := p.spec.Source, p.spec.Target
	if p.database == nil || !p.dest.up || source.Database != target.Database || source.Table != target.Table {
		return
	}
	var identities [2][2]int64
	for i, s := range p.sides() {
		catalog, err := s.TablesByID(ctx, source.Database)
		if errors.Is(err, doris.ErrNoDatabase) || p.failed("tables", err) {
			return
		}
		cluster, err := s.ClusterID(ctx)
		if p.failed("addresses", err) {
			return
		}
		identities[i] = [2]int64{cluster, catalog.DatabaseID}
	}
	if identities[0] == identities[1] {
		p.Refuse("tables", "src and dest are the same; on one cluster, give dest another database or table")
	}
}

func (p *preflight) targetTable(ctx context.Context) {
	if !p.dest.up || p.exists || !p.spec.IsTableJob() || p.spec.AllowTableExists {
		return
	}
	at := p.spec.Target
	objects, err := p.target.Objects(ctx, at.Database)
	if !p.failed("tables", unless(doris.ErrNoDatabase, err)) && objects[at.Table] != 0 {
		p.Refuse("tables", "dest table %s.%s already exists; set allow_table_exists to replace it", at.Database, at.Table)
	}
}

// mark refuses a new job whose first copy would be past its mark.
func (p *preflight) mark(ctx context.Context) {
	if p.exists || p.database == nil || p.spec.StopAt.IsZero() {
		return
	}
	tip, err := p.source.Tip(ctx, p.spec.Source.Database, -1)
	if !p.failed("delay", err) && p.spec.StopAt.Bars(tip, time.Now()) {
		p.Refuse("delay", "stop_at %s has passed, and a new job copies the source as it is now; give a later mark", p.spec.StopAt)
	}
}

package cdc

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/plan"
	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// quickAdvice bounds the checks that refuse nothing, while a job is being created.
const quickAdvice = 10 * time.Second

// Preflight checks a new job's two sides, and changes nothing. The events warn of what the
// job cannot see.
func (e *Engine) Preflight(ctx context.Context, spec job.Spec) ([]job.Event, error) {
	findings, err := e.check(ctx, job.Job{Spec: spec}, true)
	if err != nil {
		return nil, err
	}
	return findings.Verdict()
}

// Check lists what is wrong with a job's two sides, and changes nothing. A job with no id is
// yet to be created.
func (e *Engine) Check(ctx context.Context, j job.Job, fix bool) (job.Findings, error) {
	findings, err := e.check(ctx, j, false)
	if fix {
		findings.Add(job.SeverityNote, "binlog", "nothing was changed: only the binlogs of a Doris source can be turned on from here")
	}
	return findings, err
}

type preflight struct {
	job.Findings
	spec   job.Spec
	target *doris.Cluster
	tables []*source.Table
}

func (e *Engine) check(ctx context.Context, j job.Job, quick bool) (job.Findings, error) {
	src, err := e.source(j)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	p := preflight{spec: j.Spec.WithDefaults(), target: e.target(j.Spec.Target)}
	defer p.target.Close()
	p.source(ctx, src)

	objects, err := p.target.Objects(ctx, p.spec.Target.Database)
	if err != nil && !errors.Is(err, doris.ErrNoDatabase) {
		p.Refuse("target", "%v; check the target's address, account and privileges", err)
		p.Skip("target", "all else about the target, since its FE does not let the job in")
		return p.Findings, nil
	}
	if quick {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, quickAdvice)
		defer cancel()
	}
	p.privileges(ctx)
	if j.ID == "" { // else the target's tables are the job's own, and its status tells of them
		p.halts(ctx, objects)
	}
	p.backends(ctx)
	if err := p.target.ReachLoads(ctx, p.spec.Target.Database); err != nil {
		p.Warn("addresses", "no load can reach the target: %v; check http_port, and open that port", err)
	}
	return p.Findings, nil
}

func (p *preflight) source(ctx context.Context, src source.Source) {
	warnings, refusal := src.Check(ctx)
	p.refuseEach(refusal)
	for _, warning := range warnings {
		p.AddText(job.SeverityWarning, "source", warning)
	}
	tables, _, err := src.Survey(ctx)
	switch {
	case err == nil:
		p.tables = tables
		p.options()
	case refusal == nil:
		p.refuseEach(err)
	default:
		p.Skip("tables", "the keys and types of the source's tables, until the errors about the source are mended")
	}
}

// refuseEach takes joined errors apart.
func (p *preflight) refuseEach(err error) {
	joined, ok := err.(interface{ Unwrap() []error }) // only the outermost is a list of faults
	if ok && strings.Contains(err.Error(), "\n") {
		for _, one := range joined.Unwrap() {
			p.refuseEach(one)
		}
	} else if err != nil {
		p.AddText(job.SeverityError, "source", err.Error())
	}
}

// options warns of settings that are about no table so far. It refuses a misspelt exclusion,
// which would copy what was to stay behind.
func (p *preflight) options() {
	if len(p.tables) == 0 {
		p.Warn("tables", "the job selects no table so far; check include, exclude and the account's grants")
	}
	for _, name := range slices.Sorted(maps.Keys(p.spec.CDC.Tables)) {
		if !slices.ContainsFunc(p.tables, func(t *source.Table) bool { return t.Name == name }) {
			p.Warn("tables", "the job has options for a table %q, and selects none of that name so far", name)
		}
	}
	for _, t := range p.tables {
		options := p.spec.CDC.Of(t.Name)
		for _, name := range slices.Concat(options.ExcludeColumns, options.TextColumns) {
			if t.Problem == "" && !slices.ContainsFunc(t.Columns, func(c source.Column) bool { return strings.EqualFold(c.Name, name) }) {
				p.Refuse("tables", "table %s has no column %q; correct exclude_columns or text_columns", t.Name, name)
			}
		}
		if t.Problem != "" && !t.Shadow {
			p.halted(t.Name, t.Problem)
		}
	}
}

// halted does not repeat what is known already.
func (p *preflight) halted(table, cause string) {
	text := "table " + table + " cannot be replicated: " + cause
	if !slices.ContainsFunc(p.Findings, func(f job.Finding) bool { return f.String() == text }) {
		p.AddText(job.SeverityWarning, "tables", text)
	}
}

func (p *preflight) halts(ctx context.Context, objects map[string]doris.ObjectKind) {
	causes, err := plan.Foresee(p.spec, p.tables, listedTarget{ctx, p.target, p.spec.Target.Database, objects})
	for _, name := range slices.Sorted(maps.Keys(causes)) {
		p.halted(name, causes[name])
	}
	if err != nil {
		p.Skip("tables", "whether the job can use the tables that the target has: %v", err)
	}
}

// listedTarget is a plan.Target that asks only about the tables which are there.
type listedTarget struct {
	ctx      context.Context
	cluster  *doris.Cluster
	database string
	objects  map[string]doris.ObjectKind
}

func (t listedTarget) Describe(table string) (*doris.TableInfo, error) {
	if t.objects[table] == 0 {
		return nil, nil
	}
	return t.cluster.Describe(t.ctx, t.database, table)
}

func (t listedTarget) HasRows(table string) (bool, error) {
	return t.cluster.HasRows(t.ctx, t.database, table)
}

func (listedTarget) Replicas() int { return 0 }

// privileges only warns, since Ranger may grant what Doris does not list.
func (p *preflight) privileges(ctx context.Context) {
	at := p.spec.Target
	if lacks, err := p.target.Lacks(ctx, at.Database, doris.WriterPrivileges...); err != nil {
		p.Skip("privileges", "the target account's privileges: %v", err)
	} else if len(lacks) > 0 {
		p.Warn("privileges", "the target's user %s lacks %s; run %s there", at.User, strings.Join(lacks, ", "), doris.Grant(lacks, at.Database, at.User))
	}
}

func (p *preflight) backends(ctx context.Context) {
	backends, err := p.target.ListedBackends(ctx)
	if err != nil {
		p.Skip("backends", "the addresses and settings of the target's BEs: %v", err)
		return
	}
	found, alive := make([]job.Findings, len(backends)), 0
	var wg sync.WaitGroup
	for i, b := range backends {
		if !b.Alive {
			found[i].Warn("backends", "BE %d (%s) is down; start it", b.ID, b.HTTP)
			continue
		}
		alive++
		wg.Go(func() {
			settings, err := p.target.BackendSettings(ctx, b)
			if limit, known := settings.Int("string_type_length_soft_limit_bytes"); err != nil {
				found[i].Warn("addresses", "%v; loads go to the BEs, so open that port, or add it to host_mapping", err)
			} else if known && limit < int64(p.spec.CDC.MaxStringBytes) {
				found[i].Warn("settings", "BE %d takes strings of up to %d bytes; raise its string_type_length_soft_limit_bytes, or set max_string_bytes to that", b.ID, limit)
			}
		})
	}
	wg.Wait()
	p.Findings = append(p.Findings, slices.Concat(found...)...)
	if wanted := max(p.spec.ReplicationNum, 1); wanted > alive {
		p.Warn("placement", "new tables need %d live BEs, and the target has %d; add BEs, or lower replication_num", wanted, alive)
	}
}

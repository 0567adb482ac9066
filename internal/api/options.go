package api

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

// options are the settings of a spec outside its CDC. Here and in cdcOptions, nil is a key
// that was left out, and any other zero stands for the default.
type options struct {
	Include []string `json:"include,omitzero"`
	Exclude []string `json:"exclude,omitzero"`
	// AddTables and RemoveTables edit those two lists, so that the caller need not know them.
	AddTables    []string `json:"add_tables,omitzero"`
	RemoveTables []string `json:"remove_tables,omitzero"`

	AllowTableExists      *bool   `json:"allow_table_exists,omitempty"`
	ReplicationNum        *int    `json:"replication_num,omitempty"`
	ReplicationAllocation *string `json:"replication_allocation,omitempty"`
	ReconcileInterval     *string `json:"reconcile_interval,omitempty"`
	StallAfter            *string `json:"stall_after,omitempty"`
	rates

	CleanTarget         *bool       `json:"clean_target,omitempty"`
	StorageMedium       *job.Medium `json:"storage_medium,omitempty"`
	RequireApproval     *bool       `json:"require_approval,omitempty"`
	SubTransactions     *bool       `json:"sub_transactions,omitempty"`
	SingleReplicaIngest *bool       `json:"single_replica_ingest,omitempty"`
	ReuseBinlogLabel    *bool       `json:"reuse_binlog_label,omitempty"`
	CopyBatchTables     *int        `json:"copy_batch_tables,omitempty"`
}

// rates are a job's limits, in /create_ccr too.
type rates struct {
	MaxRowsPerSecond  *int `json:"max_rows_per_second,omitempty"`
	MaxLoadsPerSecond *int `json:"max_loads_per_second,omitempty"`
}

func (r rates) limit(s *job.Spec) {
	set(&s.MaxRowsPerSecond, r.MaxRowsPerSecond)
	set(&s.MaxLoadsPerSecond, r.MaxLoadsPerSecond)
}

type cdcOptions struct {
	Start        *job.Start `json:"start,omitempty"`
	Position     *string    `json:"position,omitempty"`
	Slot         *string    `json:"slot,omitempty"`
	Publication  *string    `json:"publication,omitempty"`
	ShadowTables []string   `json:"shadow_tables,omitzero"`

	// Tables and Properties are amended key by key, and a null removes one.
	Tables     map[string]*tableOptions `json:"tables,omitzero"`
	Properties map[string]*string       `json:"properties,omitzero"`
	OnUnfit    *job.UnfitPolicy         `json:"on_unfit,omitempty"`
	OnDrop     *job.DropPolicy          `json:"on_drop,omitempty"`

	ChunkRows      *int    `json:"chunk_rows,omitempty"`
	Parallelism    *int    `json:"parallelism,omitempty"`
	BatchInterval  *string `json:"batch_interval,omitempty"`
	MaxStringBytes *int    `json:"max_string_bytes,omitempty"`
}

type tableOptions struct {
	Target         *string            `json:"target,omitempty"`
	Key            []string           `json:"key,omitzero"`
	ExcludeColumns []string           `json:"exclude_columns,omitzero"`
	TextColumns    []string           `json:"text_columns,omitzero"`
	Properties     map[string]*string `json:"properties,omitzero"`
	OnUnfit        *job.UnfitPolicy   `json:"on_unfit,omitempty"`
}

func (o options) applyTo(s *job.Spec) error {
	setList(&s.Include, o.Include)
	setList(&s.Exclude, o.Exclude)
	if o.ReplicationNum != nil || o.ReplicationAllocation != nil { // either takes the other's place
		s.ReplicationNum, s.ReplicationAllocation = 0, ""
	}
	set(&s.ReplicationNum, o.ReplicationNum)
	set(&s.ReplicationAllocation, o.ReplicationAllocation)
	set(&s.AllowTableExists, o.AllowTableExists)
	set(&s.CleanTarget, o.CleanTarget)
	setWord(&s.Medium, o.StorageMedium)
	set(&s.RequireApproval, o.RequireApproval)
	if o.SubTransactions != nil {
		s.NoSubTransactions = !*o.SubTransactions
	}
	set(&s.SingleReplicaIngest, o.SingleReplicaIngest)
	set(&s.ReuseLabels, o.ReuseBinlogLabel)
	set(&s.CopyBatchTables, o.CopyBatchTables)
	o.limit(s)
	return cmp.Or(
		setDuration(&s.ReconcileInterval, "reconcile_interval", o.ReconcileInterval),
		setDuration(&s.StallAfter, "stall_after", o.StallAfter),
		o.choose(s),
	)
}

var patternEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// choose edits the patterns for the tables that are added or removed by name.
func (o options) choose(s *job.Spec) error {
	for _, name := range o.AddTables {
		literal := patternEscaper.Replace(name)
		s.Exclude = slices.DeleteFunc(slices.Clone(s.Exclude), func(pattern string) bool { return pattern == literal })
		for _, pattern := range s.Exclude {
			if hidden, _ := path.Match(pattern, name); hidden { // Validate reports a bad pattern
				return invalid("the table %q cannot be added, since the exclude pattern %q matches it; change exclude", name, pattern)
			}
		}
		if !s.Selects(name) {
			s.Include = append(slices.Clip(s.Include), literal)
		}
	}
	for _, name := range o.RemoveTables {
		if s.Selects(name) { // an emptied Include would select every table
			s.Exclude = append(slices.Clip(s.Exclude), patternEscaper.Replace(name))
		}
	}
	return nil
}

func (o cdcOptions) applyTo(c *job.CDC) error {
	set(&c.Position, o.Position)
	if c.Position != "" {
		c.Start = job.StartAt
	}
	setWord(&c.Start, o.Start)
	set(&c.Slot, o.Slot)
	set(&c.Publication, o.Publication)
	setList(&c.ShadowTables, o.ShadowTables)
	c.Tables = merged(c.Tables, o.Tables, tableOptions.amended)
	c.Properties = mergedProperties(c.Properties, o.Properties)
	setWord(&c.OnUnfit, o.OnUnfit)
	setWord(&c.OnDrop, o.OnDrop)
	set(&c.ChunkRows, o.ChunkRows)
	set(&c.Parallelism, o.Parallelism)
	set(&c.MaxStringBytes, o.MaxStringBytes)
	return setDuration(&c.BatchInterval, "batch_interval", o.BatchInterval)
}

func (o tableOptions) amended(t job.TableOptions) job.TableOptions {
	set(&t.Target, o.Target)
	setList(&t.Key, o.Key)
	setList(&t.ExcludeColumns, o.ExcludeColumns)
	setList(&t.TextColumns, o.TextColumns)
	t.Properties = mergedProperties(t.Properties, o.Properties)
	setWord(&t.OnUnfit, o.OnUnfit)
	return t
}

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

func setWord[T ~string](field, value *T) {
	if value != nil {
		*field = T(strings.ToLower(strings.TrimSpace(string(*value))))
	}
}

func setList(field *[]string, value []string) {
	if value != nil {
		*field = append([]string(nil), value...) // nil if it is empty, as it comes back from the store
	}
}

func setDuration(field *time.Duration, key string, text *string) (err error) {
	if text != nil {
		*field, err = duration(key, *text)
	}
	return err
}

// merged returns a copy of a map with each change made to its entry. A nil one removes that.
func merged[V, C any](old map[string]V, changes map[string]*C, amend func(C, V) V) map[string]V {
	if len(changes) == 0 {
		return old
	}
	next := map[string]V{}
	maps.Copy(next, old)
	for key, change := range changes {
		if change == nil {
			delete(next, key)
		} else {
			next[key] = amend(*change, next[key])
		}
	}
	return next
}

func mergedProperties(old map[string]string, changes map[string]*string) map[string]string {
	return merged(old, changes, func(value, _ string) string { return value })
}

package job

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Kind is what a job reads from.
type Kind string

// The kinds of job. MySQL stands for MariaDB too.
const (
	Doris    Kind = "doris"
	MySQL    Kind = "mysql"
	Postgres Kind = "postgres"
)

// Kind returns what the job reads from.
func (s Spec) Kind() Kind {
	if s.CDC == nil {
		return Doris
	}
	return s.CDC.Kind
}

// CDC is the part of a spec that only a job from MySQL or PostgreSQL has.
type CDC struct {
	Kind Kind `json:"kind"`
	// Schema, Slot and Publication are PostgreSQL's. A slot or a publication that is named
	// here is the user's: it has to exist, and is never changed or dropped.
	Schema      string `json:"schema,omitempty"`
	Slot        string `json:"slot,omitempty"`
	Publication string `json:"publication,omitempty"`
	// ShadowTables are patterns for the work tables of MySQL's online schema changes, in which
	// {table} stands for the real table's name.
	ShadowTables []string `json:"shadow_tables,omitempty"`

	Start    Start  `json:"start,omitempty"`
	Position string `json:"position,omitempty"` // for StartAt

	Tables     map[string]TableOptions `json:"tables,omitempty"`     // by source name
	Properties map[string]string       `json:"properties,omitempty"` // of each new table
	OnUnfit    UnfitPolicy             `json:"on_unfit,omitempty"`
	OnDrop     DropPolicy              `json:"on_drop,omitempty"`

	// ChunkRows is the most rows of a chunk, and Parallelism how many are copied at once.
	ChunkRows   int `json:"chunk_rows,omitempty"`
	Parallelism int `json:"parallelism,omitempty"`
	// BatchInterval is the least time between two batches that are not full.
	BatchInterval time.Duration `json:"batch_interval,omitempty"`
	// MaxStringBytes is the BEs' string_type_length_soft_limit_bytes.
	MaxStringBytes int `json:"max_string_bytes,omitempty"`
}

// TableOptions are the settings of one source table. Column names ignore case.
type TableOptions struct {
	Target         string   `json:"target,omitempty"`
	Key            []string `json:"key,omitempty"`
	ExcludeColumns []string `json:"exclude_columns,omitempty"`
	// TextColumns are stored as text, which holds what their own type in Doris cannot.
	TextColumns []string          `json:"text_columns,omitempty"`
	Properties  map[string]string `json:"properties,omitempty"`
	OnUnfit     UnfitPolicy       `json:"on_unfit,omitempty"`
}

// Excludes reports whether a column is left out.
func (o TableOptions) Excludes(column string) bool { return hasName(o.ExcludeColumns, column) }

// AsText reports whether a column is stored as text.
func (o TableOptions) AsText(column string) bool { return hasName(o.TextColumns, column) }

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

// Start is how a job begins.
type Start string

// The ways to begin.
const (
	StartInitial  Start = "initial"  // copy, and stream
	StartLatest   Start = "latest"   // stream from now
	StartAt       Start = "position" // stream from a given position
	StartSnapshot Start = "snapshot" // copy, and finish
)

// Streams reports whether the job reads the source's log.
func (s Start) Streams() bool { return s != StartSnapshot }

// UnfitPolicy says what becomes of a value that Doris cannot hold. A key is never changed.
type UnfitPolicy string

// The policies for such a value.
const (
	UnfitStop  UnfitPolicy = "stop"  // its table
	UnfitNull  UnfitPolicy = "null"  // store NULL
	UnfitClamp UnfitPolicy = "clamp" // store the nearest value, or else NULL
	UnfitSkip  UnfitPolicy = "skip"  // leave its row out
)

// DropPolicy says what becomes of a table or a column that the source drops.
type DropPolicy string

// The policies for a drop.
const (
	DropKeep   DropPolicy = "keep"
	DropFollow DropPolicy = "drop"
)

// Of returns a table's options, with what it inherits from the job.
func (c *CDC) Of(table string) TableOptions {
	o := c.Tables[table]
	o.Target, o.OnUnfit = cmp.Or(o.Target, table), cmp.Or(o.OnUnfit, c.OnUnfit)
	return o
}

func (c CDC) withDefaults() *CDC {
	c.Start, c.OnUnfit, c.OnDrop = cmp.Or(c.Start, StartInitial), cmp.Or(c.OnUnfit, UnfitStop), cmp.Or(c.OnDrop, DropKeep)
	c.ChunkRows, c.Parallelism = cmp.Or(c.ChunkRows, 500_000), cmp.Or(c.Parallelism, 4)
	c.BatchInterval = cmp.Or(c.BatchInterval, 500*time.Millisecond)
	c.MaxStringBytes = cmp.Or(c.MaxStringBytes, 10<<20)
	if c.Kind == Postgres {
		c.Schema = cmp.Or(c.Schema, "public")
	} else if c.ShadowTables == nil { // gh-ost's, and pt-online-schema-change's
		c.ShadowTables = []string{"_{table}_gho", "_{table}_ghc", "_{table}_ghk", "_{table}_del", "_{table}_new", "_{table}_old"}
	}
	return &c
}

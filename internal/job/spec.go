package job

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"
)

// Spec is what a job replicates, and how. Its zero options are the defaults.
type Spec struct {
	Name   string   `json:"name"`
	Source Endpoint `json:"source"`
	Target Endpoint `json:"target"`

	// Include and Exclude are patterns for table names, as in path.Match.
	Include []string `json:"include,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
	// AllowTableExists lets a table job take the place of a table on the target.
	AllowTableExists bool `json:"allow_table_exists,omitempty"`
	// CleanTarget has a full copy set aside the target's tables that the source lacks.
	CleanTarget bool `json:"clean_target,omitempty"`

	// ReplicationNum or else ReplicationAllocation replaces the source's replica placement.
	ReplicationNum        int    `json:"replication_num,omitempty"`
	ReplicationAllocation string `json:"replication_allocation,omitempty"`
	Medium                Medium `json:"storage_medium,omitempty"`

	RequireApproval     bool `json:"require_approval,omitempty"`
	ReuseLabels         bool `json:"reuse_labels,omitempty"`
	NoSubTransactions   bool `json:"no_sub_transactions,omitempty"`
	SingleReplicaIngest bool `json:"single_replica_ingest,omitempty"`

	// Delay is how old a record has to be before it is applied.
	Delay  time.Duration `json:"delay,omitempty"`
	StopAt StopAt        `json:"stop_at,omitzero"`

	// MaxRowsPerSecond and MaxLoadsPerSecond bound what the job sends, on average. Zero is no limit.
	MaxRowsPerSecond  int `json:"max_rows_per_second,omitempty"`
	MaxLoadsPerSecond int `json:"max_loads_per_second,omitempty"`

	CopyBatchTables   int           `json:"copy_batch_tables,omitempty"`
	ReconcileInterval time.Duration `json:"reconcile_interval,omitempty"`
	StallAfter        time.Duration `json:"stall_after,omitempty"`

	Verify VerifyPolicy `json:"verify,omitzero"`

	// CDC is nil for a job between two Doris clusters.
	CDC *CDC `json:"cdc,omitempty"`
}

// Endpoint is a database, or one table, on a Doris cluster or on another server.
type Endpoint struct {
	Host        string            `json:"host"`
	QueryPort   int               `json:"query_port"`
	RPCPort     int               `json:"rpc_port"`
	User        string            `json:"user"`
	Password    string            `json:"password,omitempty"`
	Database    string            `json:"database"`
	Table       string            `json:"table,omitempty"`
	HostMapping map[string]string `json:"host_mapping,omitempty"`
	// HTTPPort is an FE's. If it is zero, the FE is asked.
	HTTPPort int `json:"http_port,omitempty"`
	// PasswordFrom stands in for Password. Only a secret.Resolver follows it.
	PasswordFrom Reference `json:"password_from,omitempty"`
	TLS          TLS       `json:"tls,omitzero"`
	// PlainHTTP keeps TLS to Doris's SQL port, for a cluster whose HTTP ports have none.
	PlainHTTP bool `json:"plain_http,omitempty"`
}

// Medium is the rule for the storage medium of the target's partitions.
type Medium string

// The rules for the storage medium.
const (
	MediumAdaptive Medium = "adaptive" // the source's where the target has it
	MediumSame     Medium = "same"
	MediumHDD      Medium = "hdd"
	MediumSSD      Medium = "ssd"
)

// WithDefaults fills in the options that were left at zero.
func (s Spec) WithDefaults() Spec {
	if s.CDC != nil {
		s.CDC = s.CDC.withDefaults()
	}
	if s.Kind() == MySQL { // its log tells of every table, so a survey is only a check
		s.ReconcileInterval = cmp.Or(s.ReconcileInterval, time.Minute)
	}
	s.Medium = cmp.Or(s.Medium, MediumAdaptive)
	s.CopyBatchTables = cmp.Or(s.CopyBatchTables, 100)
	s.ReconcileInterval = cmp.Or(s.ReconcileInterval, 5*time.Second)
	s.StallAfter = cmp.Or(s.StallAfter, 30*time.Second)
	return s
}

// IsTableJob tells a job on one table from a job on a database.
func (s Spec) IsTableJob() bool { return s.Source.Table != "" }

// Selects reports whether a database job takes the table or view of that name.
func (s Spec) Selects(name string) bool {
	matches := func(pattern string) bool {
		ok, _ := path.Match(pattern, name) // Validate has seen the pattern
		return ok
	}
	return (len(s.Include) == 0 || slices.ContainsFunc(s.Include, matches)) && !slices.ContainsFunc(s.Exclude, matches)
}

// Allocation is the job's replica placement as Doris spells it, or empty for the source's.
func (s Spec) Allocation() string {
	if s.ReplicationNum > 0 {
		return fmt.Sprintf("tag.location.default: %d", s.ReplicationNum)
	}
	return s.ReplicationAllocation
}

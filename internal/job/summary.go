package job

import "time"

// Summary is a job's line in a list: its Status, with the tables only counted.
type Summary struct {
	Name       string             `json:"name"`
	Kind       Kind               `json:"kind"`
	State      State              `json:"state"`
	Health     Health             `json:"health"`
	Node       string             `json:"node,omitempty"`
	SourceTime time.Time          `json:"source_time,omitzero"`
	LagSeconds *float64           `json:"lag_seconds"`
	Error      *Failure           `json:"error,omitempty"`
	Tables     map[TableState]int `json:"tables"`
	ReversedBy string             `json:"reversed_by,omitempty"`
}

// Summary sums a status up.
func (s Status) Summary() Summary {
	tables := map[TableState]int{}
	for _, t := range s.Tables {
		tables[t.State]++
	}
	return Summary{
		Name: s.Name, Kind: s.Kind, State: s.State, Health: s.Health, Node: s.Node,
		SourceTime: s.SourceTime, LagSeconds: s.LagSeconds, Error: s.Error, Tables: tables, ReversedBy: s.ReversedBy,
	}
}

// Blocked lists the tables that wait for the operator. One that MySQL or PostgreSQL has dropped
// does not: the job keeps or drops it, as it was told to.
func (s Status) Blocked() (tables []TableStatus) {
	for _, t := range s.Tables {
		if t.State == TableHalted || t.State == TableAwaitingApproval || t.State == TableGone && s.Stream == nil {
			tables = append(tables, t)
		}
	}
	return tables
}

// Deletion is what has become of a job that was deleted.
type Deletion struct {
	Name string `json:"deleted"`
	// Warning is why something of it may be left, which the recycler then removes.
	Warning string `json:"warning,omitempty"`
}

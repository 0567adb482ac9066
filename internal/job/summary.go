package job

import "time"

// List is a daemon's jobs, and those that it should have had.
type List struct {
	Jobs     []Summary  `json:"jobs"`
	Stranded []Stranded `json:"not_taken_over,omitempty"`
}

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

package agent

import "github.com/dorisync/dorisync/internal/doris/wire"

// FragmentList is the part of a real FE's plan that one BE is to run.
type FragmentList struct {
	Fragments   []FragmentParams `thrift:"1"`
	Descriptors *DescriptorTable `thrift:"2"`
	Coordinator *wire.Address    `thrift:"4"`
}

// FragmentParams is one fragment of a plan, and what it takes to run it.
type FragmentParams struct {
	QueryID     wire.UniqueID    `thrift:"2"`
	FragmentID  int32            `thrift:"3"`
	Descriptors *DescriptorTable `thrift:"5"`
	Coordinator *wire.Address    `thrift:"10"`
	BackendID   int64            `thrift:"18"`
	Fragment    Fragment         `thrift:"23"`
}

// Fragment is a tree of plan nodes that feeds a sink.
type Fragment struct {
	Sink DataSink `thrift:"5"`
}

// DataSink is where a fragment's rows go.
type DataSink struct {
	Table *OlapTableSink `thrift:"7"`
}

// DescriptorTable names a plan's slots.
type DescriptorTable struct {
	Slots []Slot `thrift:"1"`
}

// Slot is one column of a tuple.
type Slot struct {
	ID       int32    `thrift:"1"`
	TupleID  int32    `thrift:"2"`
	Type     TypeDesc `thrift:"3"`
	Name     string   `thrift:"8"`
	UniqueID int32    `thrift:"11"`
}

// ExecStatus is the argument of reportExecStatus.
type ExecStatus struct {
	ProtocolVersion int32                   `thrift:"1"`
	QueryID         wire.UniqueID           `thrift:"2"`
	Status          wire.Status             `thrift:"5"`
	Done            bool                    `thrift:"6"`
	LoadCounters    map[string]string       `thrift:"11"`
	CommitInfos     []wire.TabletCommitInfo `thrift:"14"`
	BackendID       int64                   `thrift:"16"`
	FragmentID      int32                   `thrift:"19"`
	TxnID           int64                   `thrift:"29,omitempty"`
	Label           string                  `thrift:"30,omitempty"`
	FirstError      string                  `thrift:"33,omitempty"`
}

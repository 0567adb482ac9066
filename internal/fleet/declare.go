package fleet

import (
	"cmp"
	"context"

	"github.com/dorisync/dorisync/internal/job"
)

// WithPorts fills in the Thrift ports that a job between two Doris clusters leaves out: with what
// each FE tells, or else with the default. It asks neither if one endpoint is invalid.
func (n *Node) WithPorts(ctx context.Context, spec job.Spec) job.Spec {
	if spec.CDC != nil {
		return spec
	}
	filled := spec
	filled.Source.RPCPort, filled.Target.RPCPort = cmp.Or(spec.Source.RPCPort, job.DefaultRPCPort), cmp.Or(spec.Target.RPCPort, job.DefaultRPCPort)
	if cmp.Or(filled.Source.Validate("src"), filled.Target.Validate("dest")) != nil {
		return filled
	}
	if spec.Source.RPCPort == 0 {
		filled.Source.RPCPort = cmp.Or(n.engines.ccr.ThriftPort(ctx, "source", spec.Source), job.DefaultRPCPort)
	}
	if spec.Target.RPCPort == 0 {
		filled.Target.RPCPort = cmp.Or(n.engines.ccr.ThriftPort(ctx, "target", spec.Target), job.DefaultRPCPort)
	}
	return filled
}

// RehearseCreate returns what Create would refuse a spec for before it asks any server.
func (n *Node) RehearseCreate(ctx context.Context, spec job.Spec) error { return n.admit(ctx, spec) }

package sandbox

import (
	"context"

	"github.com/dorisync/dorisync/internal/sandbox/fe"
	"github.com/dorisync/dorisync/internal/sandbox/loopback"
)

// standIns is a cluster's FEs, when they are stand-ins.
type standIns struct{ *fe.Cluster }

// startStandIn returns once the master takes SQL. The FEs outlive ctx, which bounds only their start.
func startStandIn(ctx context.Context, o Options) (frontends, error) {
	c, err := fe.Start(ctx, fe.Config{
		Frontends: o.Frontends, RTT: o.RTT, Version: o.Version, TLS: o.TLS, Logger: o.Logger,
		First: fe.Ports{Query: o.QueryPort, RPC: o.RPCPort, HTTP: o.HTTPPort},
	})
	if err != nil {
		return nil, err
	}
	return standIns{c}, nil
}

func (s standIns) Frontends() (all []Frontend) {
	for _, ports := range s.Ports() {
		all = append(all, Frontend{Host: loopback.Host, QueryPort: ports.Query, RPCPort: ports.RPC, HTTPPort: ports.HTTP})
	}
	return all
}

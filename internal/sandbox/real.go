package sandbox

import (
	"context"
	"errors"

	"github.com/dorisync/dorisync/internal/sandbox/loopback"
	"github.com/dorisync/dorisync/internal/sandbox/realfe"
)

// realFrontend is a cluster's only FE, a real one.
type realFrontend struct{ fe *realfe.FE }

func startReal(ctx context.Context, o Options) (frontends, error) {
	if o.Frontends > 1 {
		return nil, errors.New("a sandbox runs only one real FE, because the FEs of a cluster must share their HTTP port " +
			"and each opens it on every address: ask for one frontend, or use the stand-in")
	}
	fe, err := realfe.New(ctx, realfe.Config{
		Home: o.FEHome, RTT: o.RTT, Logger: o.Logger,
		Ports: realfe.Ports{Query: o.QueryPort, RPC: o.RPCPort, HTTP: o.HTTPPort},
	})
	if err != nil {
		return nil, err
	}
	if err := fe.Start(ctx); err != nil {
		return nil, errors.Join(err, fe.Close())
	}
	return realFrontend{fe}, nil
}

func (r realFrontend) Frontends() []Frontend {
	ports := r.fe.Ports()
	return []Frontend{{Host: loopback.Host, QueryPort: ports.Query, RPCPort: ports.RPC, HTTPPort: ports.HTTP}}
}

func (r realFrontend) Master() int { return 0 }

func (r realFrontend) Failover(ctx context.Context) error {
	r.fe.Stop()
	return r.fe.Start(ctx)
}

func (r realFrontend) Stop(context.Context, int) error {
	r.fe.Stop()
	return nil
}

func (r realFrontend) Start(ctx context.Context, _ int) error { return r.fe.Start(ctx) }

func (r realFrontend) Close() error { return r.fe.Close() }

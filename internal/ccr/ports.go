package ccr

import (
	"context"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// ThriftPort returns the one that an endpoint's FE tells, or 0 if it does not. Why it does not is
// for the preflight to say.
func (e *Engine) ThriftPort(ctx context.Context, role string, at job.Endpoint) int {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cluster := doris.Open(e.Secrets.Doris(role, at))
	defer cluster.Close()
	port, _ := cluster.ThriftPort(ctx)
	return port
}

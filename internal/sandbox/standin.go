package sandbox

import (
	"context"
	"errors"
)

// startStandIn starts o.Frontends stand-in FEs, and returns once their master takes SQL.
// The defaults of o are filled in. The FEs outlive ctx, which bounds only their start.
func startStandIn(context.Context, Options) (frontends, error) {
	return nil, errors.New("the stand-in FE is not built yet")
}

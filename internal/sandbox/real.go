package sandbox

import (
	"context"
	"errors"
)

func startReal(context.Context, Options) (frontends, error) {
	return nil, errors.New("the launcher of a real FE is not built yet")
}

package ccr

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
)

// explainShutOut says why an FE does not let a job in, and the remedy. The Thrift port is tried
// first, and may be only the default because the FE would not tell its own. So the query port is asked too.
func explainShutOut(ctx context.Context, s *inspected, err error) string {
	const patience = 3 * time.Second
	if errors.Is(err, doris.ErrUnreachable) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if port, bySQL := s.ThriftPort(ctx); refusesLogin(bySQL) {
			err = bySQL
		} else if port != 0 && port != s.at.RPCPort {
			return fmt.Sprintf("%v; the FE says that its Thrift port is %d, so give that as the URL's rpc_port, or as thrift_port in %s", err, port, s.name)
		}
	}
	if refusesLogin(err) {
		return fmt.Sprintf("%v; check the user and the password in %s", err, s.name)
	}
	return fmt.Sprintf("%v; check host, port, thrift_port (a URL's rpc_port), user and password in %s", err, s.name)
}

// refusesLogin tells a wrong account from one that lacks a privilege.
func refusesLogin(err error) bool {
	return errors.Is(err, doris.ErrDenied) && strings.Contains(err.Error(), "(using password:")
}

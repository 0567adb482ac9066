package dbserver

import (
	"errors"
	"net"
	"testing"
)

func TestAServerWhosePortIsTakenStartsOnAnother(t *testing.T) {
	if testing.Short() {
		t.Skip("starts servers")
	}
	for _, kind := range []Kind{MySQL, MariaDB, Postgres} {
		t.Run(string(kind), func(t *testing.T) {
			var taken string
			s, err := startOnFreePort(t.Context(), kind, nil, func(l net.Listener) error {
				if taken != "" {
					return l.Close()
				}
				taken = l.Addr().String()
				go hangUpOnAll(l) // until the attempt ends, and closes it
				return nil
			})
			Require(t, err)
			defer s.Close()
			if taken == "" || s.Transact(t.Context(), "/"+kind.Scheme()) != nil {
				t.Errorf("%q was taken, and the server at %s does not answer", taken, s.Addr)
			}
		})
	}
}

func hangUpOnAll(l net.Listener) {
	for c, err := l.Accept(); err == nil; c, err = l.Accept() {
		_ = c.Close()
	}
}

func TestAServerThatDoesNotStartIsToldFromATestsFailure(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a server")
	}
	if _, err := Start(t.Context(), Postgres, "--no-such-setting=1"); !errors.Is(err, ErrStart) {
		t.Errorf("got %v", err)
	}
}

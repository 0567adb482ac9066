package dbserver

import (
	"context"
	"errors"
	"fmt"
)

// Secure has a MySQL or PostgreSQL server offer TLS from now on, and check the certificates that
// clients show against ca. All three are in PEM. It restarts PostgreSQL.
func (s *Server) Secure(ctx context.Context, ca, certificate, key string) error {
	for name, pem := range map[string]string{"ca": ca, "cert": certificate, "key": key} {
		// As the server's user, who has to own the key.
		write, err := s.command(ctx, []string{"sh", "-c", `umask 077 && printf %s "$PEM" > "$0"`, name + ".pem"})
		write.Env = append(write.Environ(), "PEM="+pem)
		if err = errors.Join(err, write.Run()); err != nil {
			return err
		}
		if s.Kind == Postgres {
			s.run = append(s.run, "-c", fmt.Sprintf("ssl_%s_file=%s", name, s.path(name+".pem")))
		} else if err := s.Transact(ctx, "/mysql", fmt.Sprintf("SET GLOBAL ssl_%s = '%s'", name, s.path(name+".pem"))); err != nil {
			return err
		}
	}
	if s.Kind != Postgres {
		return s.Transact(ctx, "/mysql", "ALTER INSTANCE RELOAD TLS")
	}
	s.Crash()
	s.run = append(s.run, "-c", "ssl=on")
	return s.Revive(ctx)
}

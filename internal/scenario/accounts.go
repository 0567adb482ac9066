package scenario

import (
	"context"
	"fmt"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// leastPrivileges are those that docs/security.md gives, each on the job's database alone.
var leastPrivileges = [2]string{
	source: "SELECT_PRIV, LOAD_PRIV, SHOW_VIEW_PRIV",
	target: "SELECT_PRIV, LOAD_PRIV, ALTER_PRIV, CREATE_PRIV, DROP_PRIV",
}

// plantedPassword is that of the jobs' accounts. A case fails if a log or a reply holds it.
const plantedPassword = "planted-Passw0rd"

// accountName ends as a database's name does, and so is as unique.
func accountName(side role, database string) string {
	return side.String() + database[strings.LastIndexByte(database, '_'):]
}

// enrol makes the account that jobs get on one side.
func (r *run) enrol(ctx context.Context, on role) error {
	s := r.sides[on]
	if s.user, s.password = s.account(); !r.daemon.unprivileged {
		return nil
	}
	user := accountName(on, s.database)
	s.user, s.password = user, plantedPassword
	if _, err := s.oracle().Query(ctx, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", user, s.password)); err != nil {
		return err
	}
	if s.lasting {
		r.onClose(func(ctx context.Context) error {
			_, err := s.oracle().Query(ctx, "DROP USER "+user)
			return err
		})
	}
	_, err := s.oracle().Query(ctx, fmt.Sprintf("GRANT %s ON %s.* TO %s", leastPrivileges[on], compare.Quote(s.database), user))
	return err
}

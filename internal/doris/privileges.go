package doris

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// WriterPrivileges are those that any job needs on its target database.
var WriterPrivileges = []string{"SELECT_PRIV", "LOAD_PRIV", "ALTER_PRIV", "CREATE_PRIV", "DROP_PRIV"}

// Lacks returns those of some privileges, such as LOAD_PRIV, that the account has neither by
// itself nor by a role on the whole of a database.
func (c *Cluster) Lacks(ctx context.Context, database string, privileges ...string) ([]string, error) {
	rows, err := c.query(ctx, "SHOW GRANTS")
	if err != nil {
		return nil, err
	}
	var held []string
	for _, r := range rows {
		held = append(held, heldOn(r, database)...)
	}
	return slices.DeleteFunc(slices.Clone(privileges), func(privilege string) bool {
		enough := []string{privilege, "ADMIN_PRIV"}
		if privilege == "SHOW_VIEW_PRIV" {
			enough = append(enough, "CREATE_PRIV", "ALTER_PRIV", "DROP_PRIV")
		}
		return slices.ContainsFunc(enough, func(one string) bool { return slices.Contains(held, one) })
	}), nil
}

var privilegeName = regexp.MustCompile(`\w+_PRIV`)

// heldOn reads a row of SHOW GRANTS, whose lists go "internal.shop: Select_priv,Load_priv; ...".
func heldOn(grants row, database string) []string {
	text := grants["GlobalPrivs"]
	for entry := range strings.SplitSeq(grants["CatalogPrivs"]+"; "+grants["DatabasePrivs"], "; ") {
		if on, privileges, _ := strings.Cut(entry, ": "); on == "internal" || on == "internal."+database {
			text += " " + privileges
		}
	}
	return privilegeName.FindAllString(strings.ToUpper(text), -1)
}

// Grant returns the statement that gives a user privileges on a database.
func Grant(privileges []string, database, user string) string {
	return fmt.Sprintf("GRANT %s ON %s.* TO %s", strings.Join(privileges, ", "), Name(database), Escaped(user))
}

// CheckAdmin returns an ErrDenied if the account lacks ADMIN_PRIV.
func (c *Cluster) CheckAdmin(ctx context.Context) error {
	_, err := c.query(ctx, `ADMIN SHOW FRONTEND CONFIG LIKE "%enable_feature_binlog"`) // any setting would do
	return err
}

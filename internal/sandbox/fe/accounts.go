package fe

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/query"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

// The privileges that the stand-in checks.
const (
	privAdmin  = "ADMIN"
	privSelect = "SELECT"
	privLoad   = "LOAD"
	privAlter  = "ALTER"
	privCreate = "CREATE"
	privDrop   = "DROP"
	privView   = "SHOW_VIEW" // comes with CREATE, ALTER or DROP too
	privShow   = "SHOW"      // comes with any of the others
)

var tablePrivileges = []string{privSelect, privLoad, privAlter, privCreate, privDrop, privView}

type account struct {
	syntax.User
	grants map[grant]bool
}

// grant is a privilege on a table, on a database, or with an empty name, on everything.
type grant struct {
	privilege string
	on        syntax.Name
}

func rootAccount(name string) *account {
	return &account{syntax.User{Name: name, Host: "%"}, map[grant]bool{{privilege: privAdmin}: true}}
}

func (a *account) String() string { return "'" + a.Name + "'@'" + a.Host + "'" }

func (a *account) may(privilege, db, table string) bool {
	if privilege == privShow {
		return slices.ContainsFunc(tablePrivileges, func(other string) bool { return a.may(other, db, table) })
	}
	return a.grants[grant{privilege: privAdmin}] || a.grants[grant{privilege: privilege}] ||
		a.grants[grant{privilege, syntax.Name{DB: db}}] || a.grants[grant{privilege, syntax.Name{DB: db, Table: table}}]
}

func (a *account) seesDefinition(db, view string) bool {
	return slices.ContainsFunc([]string{privView, privCreate, privAlter, privDrop}, func(privilege string) bool { return a.may(privilege, db, view) })
}

// sees reports whether the account has any privilege in a database.
func (a *account) sees(db string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(a.grants)), func(g grant) bool { return g.on.DB == "" || g.on.DB == db })
}

// findAccount returns the account for a user at a host, which is empty if it is unknown.
func (c *Cluster) findAccount(user, host string) *account {
	return cmp.Or(c.exactAccount(syntax.User{Name: user, Host: host}), catalog.Find(c.accounts, func(a *account) bool {
		return a.Name == user && (a.Host == "%" || query.Like(a.Host).MatchString(host))
	}))
}

func (c *Cluster) exactAccount(u syntax.User) *account {
	return catalog.Find(c.accounts, func(a *account) bool { return a.Name == u.Name && a.Host == u.Host })
}

func accessDenied(user, host string) error {
	return refuse("Access denied for user '%s@%s' (using password: YES)", user, cmp.Or(host, "null"))
}

func lacks(privilege string) error {
	return refuse("Access denied; you need (at least one of) the (%s) privilege(s) for this operation", privilege)
}

// credentials are those of a Thrift call.
type credentials struct{ user, password, host string }

// login checks a call's credentials and, if one is given, its privilege on a database or on tables.
func (c *Cluster) login(who credentials, privilege, db string, tables ...string) error {
	a := c.findAccount(who.user, who.host)
	switch {
	case who.user == "":
		return notSet("user")
	case a == nil || a.Password != who.password:
		return accessDenied(who.user, who.host)
	case privilege == "" || a.may(privilege, db, ""):
		return nil
	case len(tables) == 0 || slices.ContainsFunc(tables, func(t string) bool { return !a.may(privilege, db, t) }):
		return lacks("priv predicate: OR, Admin_priv," + privilegeName(privilege))
	}
	return nil
}

func privilegeName(privilege string) string {
	return privilege[:1] + strings.ToLower(privilege[1:]) + "_priv"
}

func (s *stmt) createUser() error {
	switch exists := s.exactAccount(s.User) != nil; {
	case !exists:
		s.accounts = append(s.accounts, &account{s.User, map[grant]bool{}})
	case !s.IfExists:
		return refuse("User %s already exist", &account{User: s.User})
	}
	return nil
}

// changeUser is every statement about an account that exists.
func (s *stmt) changeUser() error {
	a := s.exactAccount(s.User)
	switch {
	case a == nil && s.IfExists:
	case a == nil && s.Verb == "DROP USER":
		return refuse("User `%s`@`%s` does not exist.", s.User.Name, s.User.Host)
	case a == nil:
		return refuse("user %s does not exist", &account{User: s.User})
	case s.Verb == "DROP USER":
		s.accounts = catalog.Filter(s.accounts, func(other *account) bool { return other != a })
	case s.Verb == "GRANT" || s.Verb == "REVOKE":
		if slices.Contains(s.Names, "ALL") {
			s.Names = tablePrivileges
		}
		for _, name := range s.Names {
			g := grant{strings.TrimSuffix(name, "_PRIV"), s.Name}
			if a.grants[g] = true; s.Verb == "REVOKE" {
				delete(a.grants, g)
			}
		}
	default:
		a.Password = s.User.Password
	}
	return nil
}

func (s *stmt) showGrants() (*result, error) {
	a := s.account
	if s.User.Name != "" {
		if a = s.exactAccount(s.User); a == nil {
			return nil, refuse("User: %s does not exist", &account{User: s.User})
		}
	}
	var levels [3][]string
	for g := range a.grants {
		switch name := privilegeName(g.privilege); {
		case g.on.DB == "":
			levels[0] = append(levels[0], name)
		case g.on.Table == "":
			levels[1] = append(levels[1], "internal."+g.on.DB+": "+name)
		default:
			levels[2] = append(levels[2], "internal."+g.on.DB+"."+g.on.Table+": "+name)
		}
	}
	text := func(level int, separator string) any {
		if levels[level] == nil {
			return nil
		}
		return strings.Join(slices.Sorted(slices.Values(levels[level])), separator)
	}
	r := newResult("UserIdentity Comment Password Roles GlobalPrivs CatalogPrivs DatabasePrivs TablePrivs")
	r.add(a, "", yesNo(a.Password != ""), "", text(0, ","), nil, text(1, "; "), text(2, "; "))
	return r, nil
}

package job

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// docs/security.md states these.
const (
	maxPasswordLength = 64 << 10
	maxPatterns       = 1000
)

// checkLengths quotes nothing of what it refuses.
func checkLengths(limit int, field string, texts ...string) error {
	for _, text := range texts {
		if len(text) > limit {
			return fmt.Errorf("%s is too long: %d bytes, and the limit is %d", field, len(text), limit)
		}
	}
	return nil
}

func checkNames(field string, names ...string) error {
	return checkLengths(MaxNameLength, field, names...)
}

func checkPatterns(field string, patterns []string) error {
	if len(patterns) > maxPatterns {
		return fmt.Errorf("%s has %d patterns, and the limit is %d", field, len(patterns), maxPatterns)
	}
	return checkNames("a pattern in "+field, patterns...)
}

func (e Endpoint) checkLimits() error {
	return cmp.Or(
		checkNames("host", e.Host), checkNames("user", e.User), checkNames("database", e.Database), checkNames("table", e.Table),
		checkNames("an address in host_mapping", slices.AppendSeq(slices.Collect(maps.Keys(e.HostMapping)), maps.Values(e.HostMapping))...),
		checkNames("password_from", string(e.PasswordFrom)), checkNames("the TLS server_name", e.TLS.ServerName),
		checkLengths(maxPasswordLength, "password", e.Password),
	)
}

func (s Spec) checkLimits() error {
	err := cmp.Or(checkPatterns("include", s.Include), checkPatterns("exclude", s.Exclude))
	if c := s.CDC; c != nil {
		err = cmp.Or(err, checkPatterns("shadow_tables", c.ShadowTables),
			checkNames("schema", c.Schema), checkNames("slot", c.Slot), checkNames("publication", c.Publication))
		for name, t := range c.Tables {
			err = cmp.Or(err, checkNames("a name in tables", slices.Concat([]string{name, t.Target}, t.Key, t.ExcludeColumns, t.TextColumns)...))
		}
	}
	return err
}

package catalog

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
)

// Prefixes that Doris gives to names of its own making.
const (
	ShadowPrefix        = "__doris_shadow_"
	AtomicRestorePrefix = "__doris_atomic_restore_prefix__"
	hiddenPrefix        = "__DORIS_"
)

const maxTableName = 64

// These take megabytes to compile, which every start of the daemon would otherwise pay for.
var (
	commonName = lazily(`^[a-zA-Z\p{L}][a-zA-Z0-9\-_\p{L}]{0,63}$`)
	labelName  = lazily(`^[\-_A-Za-z0-9:\p{L}]{1,128}$`)
)

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// CheckLabel vets the label of a transaction, a backup or a restore.
func CheckLabel(label string) error {
	if !labelName().MatchString(label) {
		return Refuse("Label format error. regex: %s, label: %s", labelName(), label)
	}
	return nil
}

// CheckDatabaseName vets the name of a new database.
func CheckDatabaseName(name string) error {
	if !commonName().MatchString(name) {
		return Refuse("Incorrect database name '%s'", name)
	}
	return nil
}

// CheckPartitionName vets the name of a new partition.
func CheckPartitionName(name string) error {
	if !commonName().MatchString(name) {
		return Refuse("Partition name '%s' is illegal", name)
	}
	return nil
}

// CheckTableName vets the name of a new table, view or rollup.
func CheckTableName(name string) error {
	if name == "" || strings.TrimRightFunc(name, unicode.IsSpace) != name {
		return Refuse(`Incorrect table name '%s'. Table name regex is '^[\s\S]*[\S]$'`, name)
	}
	if n := len(utf16.Encode([]rune(name))); n > maxTableName {
		return Refuse("Table name length exceeds limit, the length of table name '%s' is %d which is greater than "+
			"the configuration 'table_name_length_limit' (%d).", name, n, maxTableName)
	}
	return nil
}

// Quote puts a name in backquotes as Doris does, which is without escaping any.
func Quote(name string) string { return "`" + name + "`" }

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }

func escapeQuotes(s string) string { return strings.ReplaceAll(s, `"`, `\"`) }

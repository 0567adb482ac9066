package catalog

import (
	"cmp"
	"iter"
	"regexp"
	"slices"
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

// Join renders each item and joins the results.
func Join[T any](items []T, separator string, render func(T) string) string {
	return strings.Join(Map(items, render), separator)
}

// Map converts each item. The result is never nil, so that its JSON is never null.
func Map[T, U any](items []T, convert func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}

// Filter returns the items that match, in a new slice.
func Filter[T any](items []T, match func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !match(item) })
}

// Find returns the first item that matches, or nil.
func Find[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}

// HasName reports whether names holds name, in any case.
func HasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

// HashOrder sorts keys as a Java HashMap yields them, an order that shows in Doris's SQL.
func HashOrder(keys iter.Seq[string]) []string {
	sorted := slices.Sorted(keys)
	buckets := uint32(16)
	for len(sorted) > int(buckets/4*3) {
		buckets *= 2
	}
	bucket := func(key string) uint32 {
		h := uint32(JavaHash(key))
		return (h ^ h>>16) % buckets
	}
	slices.SortStableFunc(sorted, func(a, b string) int { return cmp.Compare(bucket(a), bucket(b)) })
	return sorted
}

// JavaHash is Java's String.hashCode.
func JavaHash(s string) int32 {
	var h int32
	for _, unit := range utf16.Encode([]rune(s)) {
		h = 31*h + int32(unit)
	}
	return h
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }

func escapeQuotes(s string) string { return strings.ReplaceAll(s, `"`, `\"`) }

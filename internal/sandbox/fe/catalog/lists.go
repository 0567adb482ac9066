package catalog

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"unicode/utf16"
)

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

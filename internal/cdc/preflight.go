package cdc

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
)

// unusedOptions warns of settings that are about no table so far.
func unusedOptions(spec job.Spec, tables []*source.Table) (warnings []string) {
	if len(tables) == 0 {
		warnings = append(warnings, "the job selects no table so far; check include, exclude and the account's grants")
	}
	for _, name := range slices.Sorted(maps.Keys(spec.CDC.Tables)) {
		if !slices.ContainsFunc(tables, func(t *source.Table) bool { return t.Name == name }) {
			warnings = append(warnings, fmt.Sprintf("the job has options for a table %q, and selects none of that name so far", name))
		}
	}
	return warnings
}

// checkColumns refuses a misspelt exclusion, which would copy what was to stay behind.
func checkColumns(spec job.Spec, tables []*source.Table) (err error) {
	for _, t := range tables {
		options := spec.CDC.Of(t.Name)
		for _, name := range slices.Concat(options.ExcludeColumns, options.TextColumns) {
			if t.Problem == "" && !slices.ContainsFunc(t.Columns, func(c source.Column) bool { return strings.EqualFold(c.Name, name) }) {
				err = errors.Join(err, fmt.Errorf("table %s has no column %q; correct exclude_columns or text_columns", t.Name, name))
			}
		}
	}
	return err
}

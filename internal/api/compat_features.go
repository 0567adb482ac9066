package api

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
)

// Features are ccr-syncer's toggles, by the names of their flags.
type Features map[string]bool

// DefaultFeatures returns every toggle at ccr-syncer's default.
func DefaultFeatures() Features {
	return Features{
		"feature_atomic_restore":                   true,
		"feature_clean_table_and_partitions":       false,
		"feature_compressed_snapshot":              true,
		"feature_create_view_drop_exists":          true,
		"feature_enable_snapshot_compress":         true,
		"feature_filter_shadow_indexes_upsert":     true,
		"feature_filter_storage_medium":            true,
		"feature_idempotent_ddl":                   true,
		"feature_override_replication_num":         true,
		"feature_pipeline_commit":                  true,
		"feature_replace_not_matched_with_alias":   true,
		"feature_restore_replace_diff_schema":      true,
		"feature_reuse_running_backup_restore_job": true,
		"feature_schema_change_partial_sync":       true,
		"feature_seperated_handles":                true, //nolint:misspell // ccr-syncer's spelling
		"feature_skip_check_async_mv_table":        true,
		"feature_skip_rollup_binlogs":              false,
		"feature_skip_waiting_txn_publish":         true,
		"feature_txn_insert":                       true,
	}
}

// WithFeatures has /features list these values in place of the defaults.
func WithFeatures(given Features) Option { return func(s *server) { s.features = given } }

func (s *server) listFeatures(*http.Request) any {
	type flag struct {
		Feature string `json:"feature"`
		Value   bool   `json:"value"`
		Default string `json:"default"`
	}
	defaults, values := DefaultFeatures(), DefaultFeatures()
	maps.Copy(values, s.features)
	var flags []flag
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		flags = append(flags, flag{name, values[name], strconv.FormatBool(defaults[name])})
	}
	return struct {
		outcome
		Flags []flag `json:"flags"`
	}{outcome{Success: true}, flags}
}

// failpoint arms nothing, so only a request to disarm can succeed.
func failpoint(r *http.Request) any {
	var request struct {
		Name      string `json:"name"`
		Failpoint string `json:"failpoint"`
		Value     any    `json:"value"`
	}
	switch err := decode(r, &request); {
	case err != nil:
		return outcomeOf("", requestError{err})
	case request.Name == "":
		return outcomeOf("", errNoJobName)
	case request.Failpoint != "" && request.Value != nil:
		return outcome{Error: "failpoints are off: dorisync has none"}
	}
	return outcome{Success: true}
}

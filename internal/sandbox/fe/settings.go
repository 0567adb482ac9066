package fe

import (
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// setting is a row of SHOW FRONTEND CONFIG.
type setting struct {
	key, initial, kind  string
	mutable, masterOnly bool
}

var settings = []setting{
	{"allow_replica_on_same_host", "false", "boolean", false, false},
	{"backup_handler_update_interval_millis", "0", "long", false, false},
	{"backup_job_default_timeout_ms", "86400000", "int", true, true},
	{"commit_timeout_second", "30", "int", true, true},
	{"disable_balance", "true", "boolean", true, true},
	{"disable_load_job", "false", "boolean", true, true},
	{"disable_tablet_scheduler", "false", "boolean", true, true},
	{"dynamic_partition_check_interval_seconds", "600", "long", true, true},
	{"enable_abort_txn_by_checking_conflict_txn", "true", "boolean", true, false},
	{"enable_restore_snapshot_rpc_compression", "true", "boolean", false, false},
	{"experimental_enable_all_http_auth", "false", "boolean", true, false},
	{"experimental_enable_feature_binlog", "true", "boolean", false, false},
	{"force_enable_feature_binlog", "false", "boolean", false, false},
	{"force_olap_table_replication_allocation", "", "String", false, false},
	{"ignore_backup_tmp_partitions", "false", "boolean", true, true},
	{"label_num_threshold", "2000", "int", true, true},
	{"label_regex_length", "128", "int", false, false},
	{"lower_case_table_names", "0", "int", false, true},
	{"max_backup_restore_job_num_per_db", "10", "int", true, true},
	{"max_backup_tablets_per_job", "300000", "int", true, true},
	{"max_publishing_txn_num_per_table", "500", "long", true, true},
	{"max_running_txn_num_per_db", "10000", "int", true, true},
	{"publish_wait_time_second", "300", "int", true, true},
	{"restore_download_snapshot_batch_size", "10", "int", true, true},
	{"restore_reset_index_id", "false", "boolean", true, true},
	{"skip_localhost_auth_check", "false", "boolean", false, false},
	{"stream_load_default_precommit_timeout_second", "3600", "int", true, true},
	{"stream_load_default_timeout_second", "259200", "int", true, true},
	{"streaming_label_keep_max_second", "43200", "int", true, true},
	{"table_name_length_limit", "64", "int", false, true},
	{"thrift_max_message_size", "104857600", "int", false, false},
	{"thrift_server_type", "THREAD_POOL", "String", false, false},
}

func defaultSettings() catalog.Props {
	values := catalog.Props{}
	for _, s := range settings {
		values[s.key] = s.initial
	}
	return values
}

func (c *Cluster) seconds(key string) time.Duration {
	return time.Duration(c.settings.Int(key)) * time.Second
}

func (s *stmt) setConfig() error {
	for key, text := range s.Props {
		found := catalog.Filter(settings, func(s setting) bool { return s.key == key || s.key == "experimental_"+key })
		_, notNumber := strconv.ParseInt(text, 10, 64)
		_, notFlag := strconv.ParseBool(text)
		switch {
		case len(found) == 0:
			return refuse("Config '%s' does not exist", key)
		case !found[0].mutable:
			return refuse("Config '%s' is not mutable", key)
		case found[0].kind == "boolean" && notFlag != nil || found[0].kind != "boolean" && notNumber != nil:
			return refuse(`Failed to set config '%s'. err: For input string: "%s"`, key, text)
		}
		s.settings[found[0].key] = text
	}
	return nil
}

func (s *stmt) showConfig() (*result, error) {
	r := newResult("Key Value Type IsMutable MasterOnly Comment")
	for _, row := range settings {
		r.add(row.key, s.settings[row.key], row.kind, row.mutable, row.masterOnly, "")
	}
	return r, nil
}

// defaultVariables are the session variables that the stand-in knows.
var defaultVariables = catalog.Props{
	"autocommit": "true", "auto_increment_increment": "1", "character_set_client": "utf8mb4", "character_set_connection": "utf8mb4",
	"character_set_database": "utf8mb4", "character_set_results": "utf8mb4", "character_set_server": "utf8mb4",
	"collation_connection": "utf8mb4_0900_bin", "collation_database": "utf8mb4_0900_bin", "collation_server": "utf8mb4_0900_bin",
	"delete_without_partition": "false", "disable_nereids_rules": "", "enable_add_index_for_new_data": "false",
	"enable_agg_state": "false", "enable_audit_plugin": "false", "enable_auto_analyze": "false", "enable_decimal256": "false",
	"enable_fallback_to_original_planner": "true", "enable_insert_strict": "true", "enable_match_without_inverted_index": "true",
	"enable_nereids_planner": "true", "enable_profile": "false", "enable_sql_cache": "true", "enable_unicode_name_support": "true",
	"enable_unique_key_partial_update": "false", "enable_variant_flatten_nested": "false", "allow_partition_column_nullable": "true",
	"forward_to_master": "true", "group_commit": "off_mode", "init_connect": "", "insert_max_filter_ratio": "1.0",
	"insert_timeout": "14400", "insert_visible_timeout_ms": "60000", "interactive_timeout": "3600", "license": "Apache License, Version 2.0",
	"lower_case_table_names": "0", "max_allowed_packet": "16777216", "net_buffer_length": "16384", "net_read_timeout": "600",
	"net_write_timeout": "600", "query_timeout": "900", "show_hidden_columns": "false", "sql_mode": "ONLY_FULL_GROUP_BY",
	"sql_select_limit": "9223372036854775807", "system_time_zone": "Etc/UTC", "time_zone": "Etc/UTC",
	"transaction_isolation": "REPEATABLE-READ", "transaction_read_only": "false", "tx_isolation": "REPEATABLE-READ",
	"enable_query_cache": "false", "enable_materialized_view_rewrite": "true", "skip_bad_tablet": "false",
	"tx_read_only": "false", "use_fix_replica": "-1", "version": serverVersion, "wait_timeout": "28800",
}

const serverVersion = "5.7.99"

func (c *Cluster) version() string {
	return "doris-" + map[string]string{"": "4.1.0", "2.1": "2.1.7", "3.0": "3.0.3"}[c.config.Version] + "-sandbox"
}

func (s *stmt) set() error {
	for _, item := range s.Set {
		name := strings.TrimPrefix(item.Alias, "experimental_")
		initial, known := defaultVariables[name]
		if !known && !strings.HasPrefix(name, "@") {
			return refuse("Unknown system variable '%s'", name)
		}
		text, err := s.assigned(item.Expr, initial)
		if err != nil {
			return err
		}
		if initial == "true" || initial == "false" {
			text = strconv.FormatBool(catalog.HasName([]string{"1", "true", "on"}, text))
		}
		if s.variables[name] = text; s.All {
			s.globals[name] = text
		}
	}
	return nil
}

// assigned is the value on the right of a SET, where a bare word stands for itself.
func (s *stmt) assigned(e *syntax.Expr, initial string) (string, error) {
	switch e.Kind {
	case syntax.Default:
		return initial, nil
	case syntax.Column:
		return strings.Join(e.Path, "."), nil
	}
	row, err := s.compute([]syntax.Item{{Expr: e}})
	if err != nil {
		return "", err
	}
	return row[0].Text, nil
}

func (s *stmt) rules() catalog.Rules {
	return catalog.Rules{
		Release:    s.release(),
		Decimal256: s.variables.Bool("enable_decimal256"), AggState: s.variables.Bool("enable_agg_state"),
		LightNgramIndex: s.variables.Bool("enable_add_index_for_new_data"),
	}
}

// Constant implements query.Session.
func (s *stmt) Constant(name string) (value.Value, catalog.Type, error) {
	text := catalog.Type{Kind: catalog.String, Len: catalog.MaxString}
	switch name {
	case "connection_id()":
		return cell(s.id), catalog.Type{Kind: catalog.BigInt}, nil
	case "database()", "schema()":
		return cell(s.current), text, nil
	case "current_user()", "user()":
		return cell(s.account), text, nil
	case "version()":
		return cell(serverVersion), text, nil
	case "version_comment":
		return cell("doris version " + s.version()), text, nil
	}
	given, known := s.variables[name]
	_, notNumber := strconv.ParseInt(given, 10, 64)
	switch {
	case !known && strings.HasPrefix(name, "@"):
		return value.Null, text, nil
	case !known:
		return value.Null, text, refuse("Unsupported system variable: %s", name)
	case given == "true" || given == "false":
		return value.Bool(given == "true"), catalog.Type{Kind: catalog.Boolean}, nil
	case notNumber == nil:
		return cell(given), catalog.Type{Kind: catalog.BigInt}, nil
	default:
		return cell(given), text, nil
	}
}

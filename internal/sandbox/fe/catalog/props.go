package catalog

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Properties that more than one part of the frontend reads.
const (
	PropAllocation      = "default.replication_allocation"
	PropMinLoadReplicas = "min_load_replica_num"
	PropSynced          = "is_being_synced"
	PropMedium          = "storage_medium"
	PropStoragePolicy   = "storage_policy"
	PropColocate        = "colocate_with"
	PropMergeOnWrite    = "enable_unique_key_merge_on_write"
	PropLightDelete     = "enable_mow_light_delete"
	PropLightChange     = "light_schema_change"
	PropSequenceColumn  = "function_column.sequence_col"
	PropSequenceType    = "function_column.sequence_type"
	PropBinlog          = "binlog.enable"
	PropBinlogTTL       = "binlog.ttl_seconds"
	PropBinlogBytes     = "binlog.max_bytes"
	PropBinlogCount     = "binlog.max_history_nums"

	propBloomColumns = "bloom_filter_columns"
	propBloomFPP     = "bloom_filter_fpp"
	propCompression  = "compression"
	propIndexFormat  = "inverted_index_storage_format"
	propRowStore     = "store_row_column"
	propRowColumns   = "row_store_columns"
	propSkipBitmap   = "enable_unique_key_skip_bitmap_column"
	propNoKeys       = "enable_duplicate_without_keys_by_default"
)

// The storage media.
const (
	HDD = "HDD"
	SSD = "SSD"
)

// Props are the properties of a statement, a database or a table.
type Props map[string]string

// Clone returns a copy, which is never nil.
func (p Props) Clone() Props {
	clone := Props{}
	maps.Copy(clone, p)
	return clone
}

// Bool reads a flag.
func (p Props) Bool(key string) bool { return strings.EqualFold(p[key], "true") }

// Int reads a number, which is 0 if it is absent.
func (p Props) Int(key string) int64 {
	n, _ := strconv.ParseInt(p[key], 10, 64)
	return n
}

// Take removes a property and returns it.
func (p Props) Take(key string) (string, bool) {
	value, ok := p[key]
	delete(p, key)
	return value, ok
}

// Render writes each property in Doris's order, as key and value in the given format.
func (p Props) Render(separator string, format func(key, value string) string) string {
	return Join(HashOrder(maps.Keys(p)), separator, func(key string) string { return format(key, p[key]) })
}

// Assignment writes one property as SQL. Nothing is escaped.
func Assignment(key, value string) string { return `"` + key + `" = "` + value + `"` }

// CheckNoneLeft refuses the properties that nothing has taken.
func (p Props) CheckNoneLeft() error {
	if len(p) > 0 {
		return Refuse("Unknown properties: {%s}", p.Render(", ", func(k, v string) string { return k + "=" + v }))
	}
	return nil
}

// Binlog returns the four binlog settings, with defaults for those not set.
func (p Props) Binlog() Props {
	settings := Props{}
	for _, key := range []string{PropBinlog, PropBinlogTTL, PropBinlogBytes, PropBinlogCount} {
		if settings[key] = p[key]; p[key] == "" {
			settings[key] = tableProps[key].initial
		}
	}
	return settings
}

// Allocation is the number of replicas for each backend tag.
type Allocation map[string]int

// DefaultTag is the tag of a backend that was given none.
const DefaultTag = "default"

// Total is the number of replicas.
func (a Allocation) Total() (n int) {
	for _, count := range a {
		n += count
	}
	return n
}

func (a Allocation) String() string {
	return Join(slices.Sorted(maps.Keys(a)), ", ", func(tag string) string { return "tag.location." + tag + ": " + strconv.Itoa(a[tag]) })
}

// Allocation returns a table's default replica allocation.
func (p Props) Allocation() Allocation {
	a, _ := parseAllocation(p[PropAllocation]) // checked when it was set
	return a
}

// TakeAllocation removes replication_num or replication_allocation, under a prefix.
// It returns nil if neither is there.
func (p Props) TakeAllocation(prefix string) (Allocation, error) {
	if text, ok := p.Take(prefix + "replication_num"); ok {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > 32767 {
			return nil, Refuse("Replication num should between 1 and 32767")
		}
		return Allocation{DefaultTag: n}, nil
	}
	if text, ok := p.Take(prefix + "replication_allocation"); ok {
		return parseAllocation(text)
	}
	return nil, nil
}

func parseAllocation(text string) (Allocation, error) {
	a := Allocation{}
	for entry := range strings.SplitSeq(strings.ReplaceAll(text, " ", ""), ",") {
		key, count, _ := strings.Cut(entry, ":")
		tag, isTag := strings.CutPrefix(key, "tag.location.")
		n, err := strconv.Atoi(count)
		if !isTag || err != nil || n < 1 {
			return nil, Refuse("Invalid replication allocation property: %s", entry)
		}
		a[tag] = n
	}
	return a, nil
}

// A propSpec describes a table property that is only stored and shown.
type propSpec struct {
	initial   string // empty for one that is absent until it is given
	parse     func(key, value string) (string, error)
	alterable bool
}

const noLimit = "9223372036854775807"

var tableProps = map[string]propSpec{
	PropMinLoadReplicas: {"-1", number, true},
	PropSynced:          {"false", flag, true},
	PropMedium:          {HDD, func(_, v string) (string, error) { return parseMedium(v) }, true},
	PropStoragePolicy:   {"", anyText, true},
	PropMergeOnWrite:    {"false", flag, false},
	PropLightDelete:     {"false", flag, true},
	PropLightChange:     {"true", flag, false},
	PropBinlog:          {"false", flag, true},
	PropBinlogTTL:       {"86400", number, true},
	PropBinlogBytes:     {noLimit, number, true},
	PropBinlogCount:     {noLimit, number, true},
	propCompression:     {"ZSTD", compression, false},
	propIndexFormat:     {"V3", oneOf("V1", "V2", "V3"), false},
	propRowStore:        {"false", flag, false},
	propRowColumns:      {"", anyText, false},
	propSkipBitmap:      {"", flag, false},
	propNoKeys:          {"", flag, false},

	"_auto_bucket":                     {"false", flag, false},
	"auto_analyze_policy":              {"", anyText, true},
	"compaction_policy":                {"size_based", oneOf("size_based", "time_series"), true},
	"data_sort.sort_type":              {"LEXICAL", oneOf("LEXICAL"), false},
	"disable_auto_compaction":          {"false", flag, true},
	"enable_single_replica_compaction": {"false", flag, true},
	"estimate_partition_size":          {"", anyText, false},
	"file_cache_ttl_seconds":           {"0", number, true},
	"group_commit_data_bytes":          {"134217728", number, true},
	"group_commit_interval_ms":         {"10000", number, true},
	"in_memory":                        {"false", oneOf("false"), true},
	"partition.retention_count":        {"", number, true},
	"row_store_page_size":              {"16384", number, false},
	"skip_write_index_on_load":         {"false", flag, true},
	"storage_dict_page_size":           {"262144", number, false},
	"storage_format":                   {"V2", oneOf("V2", "V3"), false},
	"storage_page_size":                {"65536", number, false},
	"tde_algorithm":                    {"PLAINTEXT", anyText, false},
	"variant_enable_flatten_nested":    {"false", flag, false},

	"time_series_compaction_goal_size_mbytes":        {"1024", number, true},
	"time_series_compaction_file_count_threshold":    {"2000", number, true},
	"time_series_compaction_time_threshold_seconds":  {"3600", number, true},
	"time_series_compaction_empty_rowsets_threshold": {"5", number, true},
	"time_series_compaction_level_threshold":         {"1", number, true},
}

// ParseAltered checks the properties of an ALTER TABLE SET that only stores them.
func ParseAltered(given Props) (Props, error) {
	parsed := Props{}
	for key, value := range given {
		spec := tableProps[key]
		if !spec.alterable {
			return nil, Refuse("Unknown table property: [%s]", key)
		}
		var err error
		if parsed[key], err = spec.parse(key, value); err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

func anyText(_, value string) (string, error) { return value, nil }

func flag(key, value string) (string, error) {
	if value = strings.ToLower(value); value != "true" && value != "false" {
		return "", Refuse("%s must be `true` or `false`", key)
	}
	return value, nil
}

func number(key, value string) (string, error) {
	if _, err := strconv.ParseInt(value, 10, 64); err != nil {
		return "", Refuse("Invalid %s format: %s", key, value)
	}
	return value, nil
}

func oneOf(choices ...string) func(key, value string) (string, error) {
	return func(key, value string) (string, error) {
		for _, choice := range choices {
			if strings.EqualFold(choice, value) {
				return choice, nil
			}
		}
		return "", Refuse("unknown %s: %s", strings.ReplaceAll(key, "_", " "), value)
	}
}

func compression(_, value string) (string, error) {
	return oneOf("ZSTD", "LZ4", "LZ4F", "LZ4HC", "ZLIB", "SNAPPY", "NO_COMPRESSION")("compression type", value)
}

func parseMedium(value string) (string, error) {
	if medium := strings.ToUpper(value); medium == HDD || medium == SSD {
		return medium, nil
	}
	return "", Refuse("Invalid storage medium: %s", value)
}

func splitNames(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

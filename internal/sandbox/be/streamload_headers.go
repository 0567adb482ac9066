package be

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

type loadOptions struct {
	format         fileFormat
	timeout        int64
	maxFilterRatio float64
}

func (l *streamLoad) readHeaders() (loadOptions, error) {
	h, put := l.header, &l.put
	format, err := formatOf(h)
	if err != nil {
		return loadOptions{}, err
	}
	options := loadOptions{format: format}
	if options.timeout, err = strconv.ParseInt(cmp.Or(h.Get("timeout"), "0"), 10, 32); err != nil || options.timeout < 0 {
		return options, failure(invalidArgument, "Invalid timeout format: give seconds")
	}
	options.maxFilterRatio, err = strconv.ParseFloat(cmp.Or(h.Get("max_filter_ratio"), "0"), 64)
	if err != nil || !(options.maxFilterRatio >= 0 && options.maxFilterRatio <= 1) {
		return options, failure(invalidArgument, "Invalid max_filter_ratio: give 0 to 1")
	}
	if format.json {
		put.Format = agent.FormatJSON
	}
	put.Columns, put.Where, put.JSONPaths = h.Get("columns"), h.Get("where"), h.Get("jsonpaths")
	put.DeleteCondition, put.HiddenColumns = h.Get("delete"), h.Get("hidden_columns")
	put.SequenceColumn, put.Strict = h.Get("function_column.sequence_col"), isTrue(h, "strict_mode")
	put.Partitions = cmp.Or(h.Get("partitions"), h.Get("temporary_partitions"))
	put.TempPartitions = h.Get("temporary_partitions") != ""
	if isTrue(h, "partial_columns") || strings.EqualFold(h.Get("unique_key_update_mode"), "UPDATE_FIXED_COLUMNS") {
		put.PartialUpdate, put.UpdateMode = true, agent.UpdateFixedColumns
	}
	mergeTypes := map[string]int32{"": agent.MergeAppend, "APPEND": agent.MergeAppend, "MERGE": agent.MergeMerge, "DELETE": agent.MergeDelete}
	var known bool
	switch put.MergeType, known = mergeTypes[strings.ToUpper(h.Get("merge_type"))]; {
	case !known:
		err = failure(invalidArgument, "Invalid merge type %s", h.Get("merge_type"))
	case put.MergeType == agent.MergeMerge && put.DeleteCondition == "":
		err = failure(invalidArgument, "Excepted DELETE ON clause when merge type is MERGE.")
	case put.MergeType != agent.MergeMerge && put.DeleteCondition != "":
		err = failure(invalidArgument, "Not support DELETE ON clause when merge type is not MERGE.")
	case put.TempPartitions && h.Get("partitions") != "":
		err = failure(invalidArgument, "Can not specify both partitions and temporary partitions")
	}
	return options, err
}

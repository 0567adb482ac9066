package metrics

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"google.golang.org/protobuf/proto"
)

// flatNames maps series to the names that ccr-syncer gave them until early 2025, when it had
// no labels. Series that come to one name are added up.
var flatNames = map[string][]string{
	"ccr_job_running_total":        {"dashboard_jobNum"},
	"ccr_handle_binlog_total":      {"dashboard_binlogNum", "job_handledBinlogNum_{name}"},
	"ccr_binlog_commit_seq":        {"{host}_job_handlingCommitSeq_{name}"},
	"ccr_binlog_prev_commit_seq":   {"{host}_job_prevCommitSeq_{name}"},
	"ccr_error_total":              {"error_{error}_recoverable"},
	"go_goroutines":                {"{host}_runtime_num_goroutines"},
	"go_memstats_alloc_bytes":      {"{host}_runtime_alloc_bytes"},
	"go_memstats_sys_bytes":        {"{host}_runtime_sys_bytes"},
	"go_memstats_heap_objects":     {"{host}_runtime_heap_objects"},
	"go_memstats_mallocs_total":    {"{host}_runtime_malloc_count"},
	"go_memstats_frees_total":      {"{host}_runtime_free_count"},
	"go_gc_duration_seconds_count": {"{host}_runtime_total_gc_runs"},
	"go_gc_duration_seconds_ns":    {"{host}_runtime_total_gc_pause_ns"},
}

var notInName = regexp.MustCompile(`\W`)

func withFlatNames(from prometheus.Gatherer) prometheus.GathererFunc {
	host, _ := os.Hostname() // ccr-syncer does without one too
	return func() ([]*dto.MetricFamily, error) {
		families, err := from.Gather()
		flat := map[string]float64{}
		for _, family := range families {
			if family.GetName() == "go_gc_duration_seconds" {
				families = append(families, inNanoseconds("ccr_metrics_runtime_gc_pause_ns", family))
			}
			for _, m := range family.GetMetric() {
				for suffix, value := range values(m) {
					for _, pattern := range flatNames[family.GetName()+suffix] {
						flat[flatName(pattern, host, m)] += value
					}
				}
			}
		}
		for _, name := range slices.Sorted(maps.Keys(flat)) {
			families = append(families, &dto.MetricFamily{
				Name: &name, Type: dto.MetricType_UNTYPED.Enum(), Metric: []*dto.Metric{{Untyped: &dto.Untyped{Value: new(flat[name])}}},
			})
		}
		return families, err
	}
}

// values returns what a series holds, by the suffix of its name in flatNames.
func values(m *dto.Metric) map[string]float64 {
	if summary := m.GetSummary(); summary != nil {
		return map[string]float64{"_count": float64(summary.GetSampleCount()), "_ns": summary.GetSampleSum() * 1e9}
	}
	return map[string]float64{"": m.GetGauge().GetValue() + m.GetCounter().GetValue()}
}

// inNanoseconds copies a summary of seconds.
func inNanoseconds(name string, seconds *dto.MetricFamily) *dto.MetricFamily {
	family := proto.CloneOf(seconds)
	family.Name, family.Help, family.Unit = &name, nil, nil
	for _, m := range family.GetMetric() {
		*m.Summary.SampleSum *= 1e9
		for _, q := range m.Summary.GetQuantile() {
			*q.Value *= 1e9
		}
	}
	return family
}

func flatName(pattern, host string, m *dto.Metric) string {
	fill := []string{"{host}", host}
	for _, label := range m.GetLabel() {
		fill = append(fill, "{"+label.GetName()+"}", label.GetValue())
	}
	return "ccr_metrics_" + notInName.ReplaceAllString(strings.NewReplacer(fill...).Replace(pattern), "_")
}

package be

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
)

func health(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, map[string]string{"status": "OK", "msg": "OK"})
}

// showConfig lists settings as name, type, value and whether it can change at run time.
func (p *process) showConfig(w http.ResponseWriter, r *http.Request) {
	settings, workers := p.settings.Load(), "-1"
	if settings.AsyncIngest {
		workers = "0"
	}
	items := [][]string{
		{"enable_feature_binlog", "bool", strconv.FormatBool(!settings.DisableBinlog), "false"},
		{"ingest_binlog_work_pool_size", "int32_t", workers, "false"},
		{"max_tablet_version_num", "int32_t", strconv.Itoa(cmp.Or(settings.MaxVersions, 2000)), "true"},
	}
	if name := r.URL.Query().Get("conf_item"); name != "" {
		items = slices.DeleteFunc(items, func(item []string) bool { return item[0] != name })
	}
	writeJSON(w, items)
}

// showCompaction lists a tablet's rowsets, as if each load had been merged at once, or none.
func (p *process) showCompaction(w http.ResponseWriter, r *http.Request) {
	id, _ := strconv.ParseInt(r.URL.Query().Get("tablet_id"), 10, 64) // no tablet has the id zero
	t, err := p.tablets.get(id)
	if err != nil {
		writeJSON(w, map[string]string{"status": "NOT_FOUND", "msg": fmt.Sprintf("Tablet not found. tablet_id=%d", id)})
		return
	}
	version := t.Info().Version
	merged := version
	if p.settings.Load().NoCompaction {
		merged = 1
	}
	rowsets := []string{fmt.Sprintf("[0-%d]", merged)}
	for v := merged + 1; v <= version; v++ {
		rowsets = append(rowsets, fmt.Sprintf("[%d-%[1]d]", v))
	}
	writeJSON(w, map[string]any{"cumulative policy type": "size_based", "rowsets": rowsets})
}

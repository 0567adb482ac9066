package be

import (
	"fmt"
	"net/http"
	"strconv"
)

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

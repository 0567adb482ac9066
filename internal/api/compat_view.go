package api

import (
	"fmt"
	"html/template"
	"io"
	"net/http"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

var viewColumns = []string{
	"Job Name", "Type", "Lag", "Lag(Secs)", "Sync State", "Sub Sync State", "Last Fullsync Time", "Last Fullsync Reason", "Is Hostmapping", "Other Args",
}

var viewFormats = map[string]struct {
	contentType string
	write       func(io.Writer, [][]string)
}{
	"":           {"text/html", writeHTML},
	"type=html":  {"text/html", writeHTML},
	"type=table": {"text/plain", writeBoxed},
	"type=raw":   {"text/plain", writeTabbed},
}

func (s *server) view(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	format, ok := viewFormats[r.URL.RawQuery]
	if !ok {
		fmt.Fprint(w, "show job state with unknow type: ", r.URL.RawQuery) // ccr-syncer's spelling
		return
	}
	jobs, err := s.node.Jobs(r.Context())
	var seen []sighting
	if err == nil {
		seen, err = s.sight(r.Context(), jobs)
	}
	if err != nil {
		fmt.Fprint(w, outcomeOf("", err).Error)
		return
	}
	rows := [][]string{viewColumns}
	for _, one := range seen {
		rows = append(rows, viewRow(one))
	}
	for _, one := range s.stillStranded(namesOf(jobs)) {
		rows = append(rows, oneLine([]string{one.Name, "", "unknown", "unknown", "", "", "", "", "", one.Problem()}))
	}
	w.Header().Set("Content-Type", format.contentType+"; charset=utf-8")
	format.write(w, rows)
}

func viewRow(one sighting) []string {
	spec, p := one.job.Spec, one.status.Progress
	kind := "db_sync"
	if spec.IsTableJob() {
		if kind = "table_sync"; spec.Source.Table != spec.Target.Table {
			kind = "table_sync_with_alias"
		}
	}
	records, seconds, other := strconv.FormatInt(one.records, 10), strconv.Itoa(int(one.seconds)), ""
	if one.lagErr != nil {
		records, seconds, other = "unknown", "unknown", one.lagErr.Error()
	}
	_, subState := subSyncStateOf(one.status)
	return oneLine([]string{
		spec.Name, kind, records, seconds, syncStateOf(one.status).name, subState, strconv.FormatInt(unix(p.FullCopy), 10), p.FullCopyCause,
		strconv.FormatBool(len(spec.Source.HostMapping)+len(spec.Target.HostMapping) > 0), other,
	})
}

func oneLine(row []string) []string {
	for i, cell := range row {
		row[i] = strings.Join(strings.FieldsFunc(cell, unicode.IsControl), " ")
	}
	return row
}

var viewPage = template.Must(template.New("").Parse(`<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>Jobs</title></head><body>
<table border="1" cellpadding="4" cellspacing="0">
{{range $i, $row := .}}<tr>{{range $row}}{{if $i}}<td>{{.}}</td>{{else}}<th>{{.}}</th>{{end}}{{end}}</tr>
{{end}}</table>
</body></html>
`))

func writeHTML(w io.Writer, rows [][]string) {
	_ = viewPage.Execute(w, rows) // a client that has gone needs no answer
}

func writeTabbed(w io.Writer, rows [][]string) {
	for _, row := range rows {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
}

func writeBoxed(w io.Writer, rows [][]string) {
	widths := make([]int, len(viewColumns))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], screenWidth(cell))
		}
	}
	rule := "+"
	for _, n := range widths {
		rule += strings.Repeat("-", n+2) + "+"
	}
	fmt.Fprintln(w, rule)
	for n, row := range rows {
		for i, cell := range row {
			fmt.Fprint(w, "| ", cell, strings.Repeat(" ", widths[i]-screenWidth(cell)+1))
		}
		if fmt.Fprintln(w, "|"); n == 0 || n == len(rows)-1 {
			fmt.Fprintln(w, rule)
		}
	}
}

// screenWidth counts a terminal's columns, of which a Chinese character takes two.
func screenWidth(text string) (n int) {
	for _, r := range text {
		n++
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n++
		}
	}
	return n
}

package scenario

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// partitionSpan is the width of a standard partition: pN holds the keys from N*1000.
const partitionSpan = 1000

var models = map[string]struct{ value, key, properties string }{
	"duplicate":     {"BIGINT", "DUPLICATE", ""},
	"sum":           {"BIGINT SUM", "AGGREGATE", ""},
	"unique":        {"BIGINT", "UNIQUE", `, "enable_unique_key_merge_on_write" = "true"`},
	"merge-on-read": {"BIGINT", "UNIQUE", `, "enable_unique_key_merge_on_write" = "false"`},
}

// tableCommand creates standard tables, which have the columns k and v.
func tableCommand(_ *plan, a *args) action {
	model := models["duplicate"]
	for _, name := range a.take(func(word string) bool { return models[word].key != "" }) {
		model = models[name]
	}
	var partitions []string
	for n := range a.intOption("partitions", 0) {
		partitions = append(partitions, fmt.Sprintf(`PARTITION p%d VALUES [("%d"), ("%d"))`, n+1, (n+1)*partitionSpan, (n+2)*partitionSpan))
	}
	layout := fmt.Sprintf("DISTRIBUTED BY HASH(k) BUCKETS %d", a.intOption("buckets", 2))
	if len(partitions) > 0 {
		layout = "PARTITION BY RANGE(k) (" + strings.Join(partitions, ", ") + ") " + layout
	}
	properties := fmt.Sprintf(`"replication_num" = "%d"%s`, a.intOption("replicas", 1), model.properties)
	for _, property := range a.take(func(word string) bool { return strings.HasPrefix(word, `"`) }) {
		properties += ", " + property
	}
	on := source
	if a.flag("on-target") {
		on = target
	}
	names := a.some("a name")
	return func(ctx context.Context, r *run) error {
		for _, name := range names {
			err := r.exec(ctx, r.sides[on], fmt.Sprintf("CREATE TABLE %s (k INT NOT NULL, v %s) %s KEY(k) %s PROPERTIES (%s)",
				compare.Quote(name), model.value, model.key, layout, properties))
			if err != nil {
				return err
			}
		}
		return nil
	}
}

var (
	partitionWord = regexp.MustCompile(`^p\d+$`)
	numberWord    = regexp.MustCompile(`^\d+$`)
)

func loadCommand(_ *plan, a *args) action {
	times, rows, partitions := a.intOption("times", 1), 1, []int{}
	for _, word := range a.take(numberWord.MatchString) {
		rows = a.atoi(word)
	}
	for _, word := range a.take(partitionWord.MatchString) {
		partitions = append(partitions, a.atoi(word[1:]))
	}
	if len(partitions) == 0 {
		partitions = []int{1}
	}
	tables := a.some("a table")
	return func(ctx context.Context, r *run) error {
		for _, table := range slices.Repeat(tables, times) {
			if err := r.exec(ctx, r.sides[source], r.insert(table, rows, partitions...)); err != nil {
				return err
			}
		}
		return nil
	}
}

// newRows returns rows that no table has had, so that a row in the wrong table shows.
func (r *run) newRows(n int, partitions ...int) (rows []string) {
	for _, partition := range slices.Repeat(partitions, n) {
		v := int(r.keys.Add(1))
		rows = append(rows, fmt.Sprintf("%d,%d", partition*partitionSpan+v%partitionSpan, v))
	}
	return rows
}

func (r *run) insert(table string, n int, partitions ...int) string {
	return "INSERT INTO " + compare.Quote(table) + " (k, v) VALUES (" + strings.Join(r.newRows(n, partitions...), "), (") + ")"
}

var headerWord = regexp.MustCompile(`^\w+=`)

// streamCommand sends rows of CSV by Stream Load. Words like name=value are its headers,
// and rows=N makes that many new rows of a standard table.
func streamCommand(_ *plan, a *args) action {
	n, headers := a.intOption("rows", 0), a.take(headerWord.MatchString)
	table, rows := a.word("a table"), a.rest()
	return func(ctx context.Context, r *run) error {
		return r.streamLoad(ctx, table, slices.Concat(rows, r.newRows(n, 1)), headers)
	}
}

func (r *run) streamLoad(ctx context.Context, table string, rows, headers []string) error {
	s := r.sides[source]
	backends, err := s.backends(ctx, 0)
	if err != nil || len(backends) == 0 {
		return cmp.Or(err, errors.New("no backend is alive"))
	}
	address := fmt.Sprintf("http://%s/api/%s/%s/_stream_load",
		hostPort(backends[0].Host, int(backends[0].HTTPPort)), url.PathEscape(s.database), url.PathEscape(table))
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, address, strings.NewReader(strings.Join(rows, "\n")))
	if err != nil {
		return err
	}
	req.SetBasicAuth(s.account())
	for _, header := range append([]string{"column_separator=,", "Expect=100-continue"}, headers...) {
		name, value, _ := strings.Cut(header, "=")
		req.Header.Set(name, value)
	}
	reply, err := do(r.daemon.client, req)
	var outcome struct{ Status string }
	if err == nil && (json.Unmarshal(reply, &outcome) != nil || outcome.Status != "Success") {
		err = fmt.Errorf("the load failed: %s", reply)
	}
	return err
}

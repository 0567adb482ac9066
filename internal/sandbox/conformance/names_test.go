package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
)

// names takes out of answers what two clusters cannot agree on. An id becomes the name of its
// object, so that a wrong id still shows, and a request can use the name for the id.
type names struct {
	byID       map[int64]string
	values     map[string]string // what each name stands for in a request
	seqs, txns *series
}

// A series names small numbers in the order in which they turn up.
type series struct {
	prefix string
	byID   map[int64]string
	values map[string]string
}

func newNames() *names {
	values := map[string]string{}
	return &names{
		byID: map[int64]string{}, values: values,
		seqs: &series{"seq", map[int64]string{}, values}, txns: &series{"txn", map[int64]string{}, values},
	}
}

func (s *series) name(id int64) string {
	if id <= 0 {
		return strconv.FormatInt(id, 10)
	}
	if s.byID[id] == "" {
		s.byID[id] = fmt.Sprintf("<%s%d>", s.prefix, len(s.byID)+1)
		s.values[s.byID[id]] = strconv.FormatInt(id, 10)
	}
	return s.byID[id]
}

// learn names each object after its place when it is first seen. A name's second bearer gets ~2.
func (n *names) learn(db *wire.DBMeta) {
	give := func(id int64, name string) {
		if id == 0 || n.byID[id] != "" {
			return
		}
		full := "<" + name + ">"
		for i := 2; n.values[full] != ""; i++ {
			full = fmt.Sprintf("<%s~%d>", name, i)
		}
		n.byID[id], n.values[full] = full, strconv.FormatInt(id, 10)
	}
	give(db.ID, "db")
	for _, t := range db.Tables {
		give(t.ID, t.Name)
		for _, p := range t.Partitions {
			give(p.ID, t.Name+"."+p.Name)
			for _, ix := range p.Indexes {
				give(ix.ID, t.Name+":"+ix.Name)
				for bucket, tablet := range ix.Tablets {
					give(tablet.ID, fmt.Sprintf("%s.%s#%d", ix.Name, p.Name, bucket))
				}
			}
		}
	}
}

var (
	placeholder = regexp.MustCompile(`<[^<> ]+>`)
	longNumber  = regexp.MustCompile(`\d{13,}`)
	clockTime   = regexp.MustCompile(`(\d{4}-\d\d-\d\d)[ -]\d\d[:-]\d\d[:-]\d\d(\.\d+)?`)
	txnInText   = regexp.MustCompile(`(?i)((?:txn|transaction)(?:[ _]?id)?[ :=\[]+)(\d+)`)
)

// noise is what is cut out of any text.
var noise = []struct {
	pattern *regexp.Regexp
	mask    string
}{
	{regexp.MustCompile(`127\.0\.0\.\d+(:\d+)?`), "<host>"},
	{regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{10,16}[-_][0-9a-f]{10,16}`), "<uuid>"},
	{regexp.MustCompile(`^fe_[0-9a-f_]+ \|`), "<name> |"},
	{regexp.MustCompile(`doris-\d\.\d\.\d+-\w+`), "<version>"},
	{regexp.MustCompile(`(\| \d+):\d+ \|`), "$1:<hash> |"}, // a schema's version and hash
	{regexp.MustCompile(`\{"lastSuccessReportTabletsTime.*?\}`), "<status>"},
	{regexp.MustCompile(`\x00`), `\0`},                   // which would make a case a binary file
	{regexp.MustCompile(`, command: \S+@[0-9a-f]+`), ""}, // the address of a Java object
}

func (n *names) expand(request string) string {
	return placeholder.ReplaceAllStringFunc(request, func(name string) string {
		if value, ok := n.values[name]; ok {
			return value
		}
		return name
	})
}

func (n *names) text(s string) string {
	for _, cut := range noise {
		s = cut.pattern.ReplaceAllString(s, cut.mask)
	}
	for ahead, mask := range []string{"<this-year>", "<next-year>"} { // a table's dynamic partitions
		year := time.Now().UTC().Year() + ahead
		s = strings.ReplaceAll(s, fmt.Sprintf("p%d VALUES [('%[1]d-01-01'), ('%d-01-01'))", year, year+1), mask)
	}
	s = longNumber.ReplaceAllStringFunc(s, func(digits string) string {
		id, _ := strconv.ParseInt(digits, 10, 64)
		if name := n.byID[id]; name != "" {
			return name
		} else if len(digits) == 13 {
			return "<n>" // a time, or the id of something without a name
		}
		return digits
	})
	s = txnInText.ReplaceAllStringFunc(s, func(match string) string {
		parts := txnInText.FindStringSubmatch(match)
		return parts[1] + n.field("txnId", parts[2])
	})
	return clockTime.ReplaceAllStringFunc(s, func(match string) string {
		if day, _ := time.Parse(time.DateOnly, match[:len(time.DateOnly)]); time.Since(day).Abs() < 48*time.Hour {
			return "<time>"
		}
		return match
	})
}

func set(words string) map[string]bool {
	all := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		all[word] = true
	}
	return all
}

// These sets go by the name of a column or of a JSON field.
var (
	seqFields = set(`commitSeq CommitSeq FirstCommitSeq LastCommitSeq NextCommitSeq LockedCommitSeq table_commit_seq_map
		DroppedPartitionMap DroppedTableMap DroppedIndexMap`)
	txnFields = set(`txnId TxnId TxnID SubTxnIDs TransactionId subTxnId stid stids`)
	// volatile values are random, or depend on timing or on the machine.
	volatile = set(`Token schema_hash SchemaHash tablet_snapshot_path_map BePort HTTPPort BrpcPort
		LoadTimeMs BeginTxnTimeMs StreamLoadPutTimeMs ReadDataTimeMs WriteDataTimeMs ReceiveDataTimeMs CommitAndPublishTimeMs
		DataSize RowCount LocalDataSize VersionCount VisibleVersionCount QueryHits PathHash Path MetaUrl CompactionStatus
		major_version minor_version patch_version EditLogPort HeartbeatPort HttpPort QueryPort RpcPort ClusterId ReplayedJournalId
		TabletNum AvailCapacity UsedPct CpuCores Memory LiveSince RunningTasks`)
	// unordered lists come out of hash tables that are keyed by id. A result counts by its first column.
	unordered = set(`Tables Partitions partitionRecords DroppedPartitions DroppedTables DroppedIndexes TableIDs infos Backends Indexes indexIds
		PartitionId TabletId`)
)

func (n *names) field(key, value string) string {
	id, err := strconv.ParseInt(value, 10, 64)
	switch {
	case volatile[key] && value != "":
		return "<any>"
	case seqFields[key] && err == nil:
		return n.seqs.name(id)
	case txnFields[key] && err == nil:
		return n.txns.name(id)
	}
	return value
}

// json renders a document with sorted keys, leaving out those that are null.
func (n *names) json(data []byte) []string {
	var document any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&document) != nil {
		return []string{string(data)}
	}
	return strings.Split(n.render("", document), "\n")
}

func (n *names) render(key string, v any) string {
	var items []string
	switch v := v.(type) {
	case map[string]any:
		byName := func(a, b string) int { return strings.Compare(n.text(a), n.text(b)) }
		for _, k := range slices.SortedFunc(maps.Keys(v), byName) {
			inner := k
			if longNumber.MatchString(k) {
				inner = key // a map by id, whose values are of its own kind
			}
			if v[k] != nil {
				items = append(items, n.text(k)+": "+n.render(inner, v[k]))
			}
		}
		slices.Sort(items)
		return enclose("{", items, "}")
	case []any:
		for _, item := range v {
			items = append(items, n.render(key, item))
		}
		if unordered[key] {
			slices.Sort(items)
		}
		return enclose("[", items, "]")
	case string:
		if key == "Data" {
			return strings.Join(n.json([]byte(v)), "\n")
		}
		if strings.Contains(v, "\n") {
			return n.text(v)
		}
		return strconv.Quote(n.text(n.field(key, v)))
	default:
		return n.text(n.field(key, fmt.Sprint(v)))
	}
}

// enclose fills lines with short items, and gives a long one lines of its own.
func enclose(open string, items []string, closing string) string {
	const width = 130
	if flat := strings.Join(items, ", "); len(flat) <= width && !strings.Contains(flat, "\n") {
		return open + flat + closing
	}
	lines := items[:1]
	for _, item := range items[1:] {
		if joined := lines[len(lines)-1] + ", " + item; len(joined) <= width && !strings.Contains(joined, "\n") {
			lines[len(lines)-1] = joined
		} else {
			lines = append(lines, item)
		}
	}
	return open + "\n  " + strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n  ") + closing
}

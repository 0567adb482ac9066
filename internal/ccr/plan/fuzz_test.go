package plan

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/doris/sqllex"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/job"
)

// samples are records about the fixture's x. NAME stands wherever a user chooses the text.
var samples = map[wire.BinlogType]string{
	wire.BinlogUpsert: `{"stids":[5],"tableRecords":{"1":{"indexIds":[100,101,102],"deltaRows":{"110":4},
		"partitionRecords":[{"partitionId":11,"range":"range 1","version":2,"stid":5},{"partitionId":12,"range":"range 2","version":2}]}}}`,
	wire.BinlogAddPartition: `{"sql":"ADD PARTITION \u0060p\u0060 VALUES [(\"1\"), (\"2\")) (\"version_info\" = \"1\");","dataProperty":{"storageMedium":"SSD"},
		"partition":{"id":13,"nm":NAME,"di":{"type":"HASH","bucketNum":2,"distributionColumns":[{"name":NAME}]}}}`,
	wire.BinlogDropPartition:         `{"partitionName":"p1"}`,
	wire.BinlogRenamePartition:       `{"oP":NAME,"nP":NAME}`,
	wire.BinlogReplacePartitions:     `{"partitions":["p1"],"tempPartitions":[],"strictRange":true}`,
	wire.BinlogModifyPartitions:      `{"infos":[{"partitionId":11,"replicaAlloc":{"allocMap":[[{"type":"location","value":NAME},2]]}}]}`,
	wire.BinlogTruncateTable:         `{"rawSql":"PARTITIONS (p2)","op":{"11":"p1"}}`,
	wire.BinlogModifyColumns:         `{"rawSql":"ALTER TABLE d.t ADD COLUMN c int","baseIndexId":100,"indexSchemaMap":{"100":[{"name":"c","visible":true,"comment":""}]}}`,
	wire.BinlogRenameColumn:          `{"colName":NAME,"newColName":NAME}`,
	wire.BinlogRenameRollup:          `{"ind":101,"oR":"r1","nR":NAME}`,
	wire.BinlogDropRollup:            `{"indexName":"r1"}`,
	wire.BinlogModifyInvertedIndexes: `{"alterInvertedIndexes":[{"in":NAME}],"indexes":[]}`,
	wire.BinlogIndexChangeJob:        `{"jobState":"FINISHED","partitionName":"p1","alterInvertedIndexes":[{"in":NAME}]}`,
	wire.BinlogModifyComment:         `{"tblComment":NAME,"colToComment":{NAME:NAME}}`,
	wire.BinlogModifyTableProperty:   `{"properties":{"compaction_policy":NAME,"dynamic_partition.enable":"true"}}`,
	wire.BinlogModifyBucketNum:       `{"type":"HASH","bucketNum":3,"columnsName":"k"}`,
	wire.BinlogAlterJob:              `{"type":"ROLLUP","jobState":"RUNNING","iim":{"7":100}}`,
	wire.BinlogCreateTable:           `{"tableId":3,"tableName":"z","sql":"CREATE TABLE z (\n) ENGINE=OLAP\nPROPERTIES (\n\"binlog.enable\" = \"true\"\n);"}`,
	wire.BinlogRenameTable:           `{"tb":1,"oT":"x","nT":NAME}`,
	wire.BinlogReplaceTable:          `{"origTblId":1,"origTblName":"x","newTblName":2,"actualNewTblName":"y","swapTable":true}`,
	wire.BinlogDropTable:             `{"tableId":1}`,
	wire.BinlogRecover:               `{"tableId":1,"tableName":"x","partitionId":-1}`,
}

func sampleWith(kind wire.BinlogType, name string) string {
	quoted, _ := json.Marshal(name) // a string always encodes
	return strings.ReplaceAll(samples[kind], "NAME", string(quoted))
}

// take does with a record about x what a session does, and returns the statements that follow from it.
func (f *fixture) take(kind wire.BinlogType, data string) (statements []string) {
	f.seq++
	r := binlog.Decode(wire.Binlog{CommitSeq: f.seq, Type: kind, TableIDs: []int64{x}, Data: data})
	if IsLoad(r) {
		f.load(Loader{MaxLoads: 1}, r)
	} else {
		f.Apply(r, f.source)
	}
	for _, step := range f.Pending {
		statements = append(statements, step.SQL)
	}
	if step, ok := f.NextMove(map[string]Stranger{}); ok {
		statements = append(statements, step.SQL)
	}
	f.restart()
	return statements
}

// FuzzRecords checks that any record leaves a state that can be stored, and that DDL on one table
// neither names nor disturbs another.
func FuzzRecords(f *testing.F) {
	for kind := range samples {
		f.Add(uint8(kind), sampleWith(kind, "n"))
	}
	f.Fuzz(func(t *testing.T, kind uint8, data string) {
		r := binlog.Decode(wire.Binlog{Type: wire.BinlogType(kind), Data: data})
		s := newFixture(t, job.Spec{})
		other := s.encode(s.Tables[y])
		statements := s.take(wire.BinlogType(kind), data)
		if IsLoad(r) || ChangesNames(r) { // which say themselves what tables they are about
			return
		}
		s.equal("the other table", s.encode(s.Tables[y]), other)
		for _, sql := range statements {
			tokens, err := sqllex.Split(sql)
			if err != nil {
				continue // it is never sent
			}
			at := slices.IndexFunc(tokens, func(t sqllex.Token) bool { return t.Is("TABLE") || t.Is("ON") })
			s.equal("the table of "+sql, sql[tokens[at+1].Pos:tokens[at+3].End()], "`db`.`x`")
		}
	})
}

// FuzzNames checks that a user's text changes nothing in a statement but a name or a literal.
func FuzzNames(f *testing.F) {
	for kind, sample := range samples {
		if strings.Contains(sample, "NAME") {
			f.Add(uint8(kind), "n`\"; -- %s\n")
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, name string) {
		if name == "" || name == "x" || name == "y" || scaffolding(name) || !utf8.ValidString(name) {
			t.Skip("the name has a meaning")
		}
		skeleton := func(name string) (words []string) {
			s := newFixture(t, job.Spec{})
			for _, sql := range s.take(wire.BinlogType(kind), sampleWith(wire.BinlogType(kind), name)) {
				s.equal("the fault of "+sql, doris.CheckStatement(sql), nil)
				tokens, _ := sqllex.Split(sql) // as just checked
				for _, token := range tokens {
					if token.Kind == sqllex.Name || token.Kind == sqllex.String {
						token.Text = "?"
					}
					words = append(words, token.Text)
				}
			}
			return words
		}
		_, unquotable := doris.Verbatim(name) // such a comment costs a recopy
		if got, want := skeleton(name), skeleton("n"); !slices.Equal(got, want) && (got != nil || unquotable == nil) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

package fe

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/dorisync/dorisync/internal/doris/sqllex"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// HandleStmtPrepare splits a statement at its placeholders. As in Doris, they can stand
// only where an expression can.
func (s *session) HandleStmtPrepare(text string) (params, columns int, pieces any, err error) {
	text = strings.Clone(text)
	tokens, _ := sqllex.Split(text) // Parse reports the same error
	var parts []string
	start := 0
	for _, t := range catalog.Filter(tokens, func(t sqllex.Token) bool { return t.Is("?") }) {
		parts, start = append(parts, text[start:t.Pos]), t.End()
	}
	parts = append(parts, text[start:])
	_, err = syntax.Parse(strings.Join(parts, "NULL"))
	return len(parts) - 1, 0, parts, sqlError(err)
}

var literalEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

func (s *session) HandleStmtExecute(pieces any, _ string, args []any) (*mysql.Result, error) {
	parts := pieces.([]string)
	var text strings.Builder
	for i, arg := range args {
		text.WriteString(parts[i])
		switch arg := arg.(type) {
		case nil:
			text.WriteString("NULL")
		case []byte:
			text.WriteString("'" + literalEscapes.Replace(string(arg)) + "'")
		default:
			fmt.Fprint(&text, " ", arg, " ")
		}
	}
	return s.answer(text.String()+parts[len(args)], binaryRow)
}

func (s *session) HandleStmtClose(any) error { return nil }

func binaryRow(types []catalog.Type, row value.Row) []byte {
	const reservedBits = 2
	data := make([]byte, 1+(len(row)+reservedBits+7)/8)
	for i, v := range row {
		_, fixed := fieldTypes[types[i].Kind]
		switch bit := i + reservedBits; {
		case !v.Valid:
			data[1+bit/8] |= 1 << (bit % 8)
		case fixed:
			data = append(data, binary.LittleEndian.AppendUint64(nil, bitsOf(types[i], v.Text))[:types[i].Size()]...)
		default:
			data = append(data, mysql.PutLengthEncodedString([]byte(v.Text))...)
		}
	}
	return data
}

func bitsOf(t catalog.Type, text string) uint64 {
	f, _ := strconv.ParseFloat(text, 64) // the text is canonical
	switch t.Kind {
	case catalog.Float:
		return uint64(math.Float32bits(float32(f)))
	case catalog.Double:
		return math.Float64bits(f)
	}
	var n int64
	_, _ = fmt.Sscan(text, &n)
	return uint64(n)
}

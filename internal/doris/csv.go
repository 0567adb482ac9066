package doris

// A load's body is CSV in the one dialect that loses nothing: fields end with a tab, text
// stands in quotes, and a backslash protects a quote or a backslash. Line ends and tabs
// travel as they are. A bare \N is NULL, and the text \N cannot be taken for it.
const (
	csvSeparator = '\t'
	csvQuote     = '"'
	csvEscape    = '\\'
)

// AppendText appends a field of any UTF-8 text to a line.
func AppendText(line, text []byte) []byte {
	line = append(line, csvQuote)
	start := 0
	for i, b := range text {
		if b == csvQuote || b == csvEscape {
			line = append(append(line, text[start:i]...), csvEscape)
			start = i
		}
	}
	return append(append(line, text[start:]...), csvQuote, csvSeparator)
}

// AppendPlain appends a field that needs no quotes: a number, a date or an array of numbers.
func AppendPlain(line, text []byte) []byte { return append(append(line, text...), csvSeparator) }

// AppendNull appends a NULL.
func AppendNull(line []byte) []byte { return append(line, csvEscape, 'N', csvSeparator) }

// EndRow ends a line with the delete sign.
func EndRow(line []byte, deleted bool) []byte {
	if deleted {
		return append(line, '1', '\n')
	}
	return append(line, '0', '\n')
}

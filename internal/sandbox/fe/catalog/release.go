package catalog

// Release is the line of Doris whose defaults and spellings apply.
type Release string

// The releases that a stand-in can act as.
const (
	Current   Release = ""
	Release21 Release = "2.1"
	Release30 Release = "3.0"
)

// defaults are the table properties whose initial values differ from the current ones.
func (r Release) defaults() Props {
	return map[Release]Props{
		Release21: {propCompression: "LZ4F", propIndexFormat: "V1"},
		Release30: {propCompression: "LZ4F", propIndexFormat: "V2"},
	}[r]
}

// comment is the COMMENT of a column or an index. Older releases put it in single quotes,
// and still escape only the double ones.
func (r Release) comment(text string) string {
	switch {
	case isBlank(text):
		return ""
	case r == Current:
		return ` COMMENT "` + escapeQuotes(text) + `"`
	default:
		return " COMMENT '" + escapeQuotes(text) + "'"
	}
}

package job

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// ShellWord quotes a name for a command that a message advises. What cannot be seen is spelt out,
// since a terminal would act on it when it is pasted.
func ShellWord(text string) string {
	switch {
	case plainWord.MatchString(text):
		return text
	case !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	var spelt strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&spelt, `\%03o`, b)
		} else {
			spelt.WriteByte(b)
		}
	}
	return "$'" + spelt.String() + "'"
}

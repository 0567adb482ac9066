package dashboard

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Step is a command for a POSIX shell, and what it does.
type Step struct {
	Command string `json:"command"`
	Does    string `json:"does"`
}

// advise adds a command on the line's job.
func (l *Line) advise(does, verb string, flags ...string) { l.add(does, verb, flags, l.Name) }

func (l *Line) add(does, verb string, flags []string, operands ...string) {
	quoted := make([]string, len(operands))
	for i, operand := range operands {
		quoted[i] = shellWord(operand)
	}
	words := slices.Concat(quoted, flags)
	if slices.ContainsFunc(operands, func(operand string) bool { return strings.HasPrefix(operand, "-") }) {
		words = slices.Concat(flags, []string{"--"}, quoted)
	}
	l.Steps = append(l.Steps, Step{Command: "dorisync " + verb + " " + strings.Join(words, " "), Does: does})
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// shellWord quotes text. What cannot be seen is spelt out, since a terminal would act on it when it is pasted.
func shellWord(text string) string {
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

package dashboard

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/dorisync/dorisync/internal/job"
)

// Step is a command for a POSIX shell, and what it does.
type Step struct {
	Command string `json:"command"`
	Does    string `json:"does"`
}

func (l *Line) adviseCheck(s job.Status) {
	l.advise("tests both sides, and names each problem with its remedy", "check", s.Name)
}

func (l *Line) advise(does, verb string, operands ...string) {
	words := []string{"dorisync", verb}
	if slices.ContainsFunc(operands, func(operand string) bool { return strings.HasPrefix(operand, "-") }) {
		words = append(words, "--")
	}
	for _, operand := range operands {
		words = append(words, shellWord(operand))
	}
	l.Steps = append(l.Steps, Step{Command: strings.Join(words, " "), Does: does})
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

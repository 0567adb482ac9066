package dashboard

import (
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/job"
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
		quoted[i] = job.ShellWord(operand)
	}
	words := slices.Concat(quoted, flags)
	if slices.ContainsFunc(operands, func(operand string) bool { return strings.HasPrefix(operand, "-") }) {
		words = slices.Concat(flags, []string{"--"}, quoted)
	}
	l.Steps = append(l.Steps, Step{Command: "dorisync " + verb + " " + strings.Join(words, " "), Does: does})
}

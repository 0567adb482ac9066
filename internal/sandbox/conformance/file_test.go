package conformance

import (
	"fmt"
	"os"
	"strings"
)

// A step is a request, with the answers that its file gives.
type step struct {
	line    int
	text    []string // as written, with the comments and blank lines before it
	request string

	real    []string
	reasons []string // why the stand-in answers otherwise
	standIn []string // what it answers then
}

// The marks that open the lines after a request.
const (
	realMark    = ">"
	reasonMark  = "!"
	standInMark = "<"
)

func (s *step) wantedOfStandIn() []string {
	if s.reasons != nil {
		return s.standIn
	}
	return s.real
}

func readSteps(path string) (steps []*step, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var before []string
	last := &step{}
	for i, line := range strings.Split(strings.TrimRight(string(content), "\n"), "\n") {
		switch mark, rest, _ := strings.Cut(line, " "); {
		case line == "" || mark == "#":
			before = append(before, line)
		case mark == realMark:
			last.real = append(last.real, rest)
		case mark == reasonMark:
			last.reasons = append(last.reasons, rest)
		case mark == standInMark:
			last.standIn = append(last.standIn, rest)
		case mark == "":
			last.text, last.request = append(last.text, line), last.request+" "+strings.TrimSpace(line)
		default:
			last = &step{line: i + 1, text: append(before, line), request: line}
			steps, before = append(steps, last), nil
		}
		if last.standIn != nil && last.reasons == nil {
			return nil, fmt.Errorf("%s:%d: the stand-in's own answer needs a reason before it", path, i+1)
		}
	}
	return steps, nil
}

func writeSteps(path string, steps []*step) error {
	var lines []string
	marked := func(mark string, texts []string) {
		for _, text := range texts {
			lines = append(lines, strings.TrimSpace(mark+" "+text))
		}
	}
	for _, s := range steps {
		lines = append(lines, s.text...)
		marked(realMark, s.real)
		marked(reasonMark, s.reasons)
		marked(standInMark, s.standIn)
	}
	return os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600)
}

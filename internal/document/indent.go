package document

import (
	"bytes"
	"fmt"
	"regexp"
	"sort"

	"go.yaml.in/yaml/v3"
)

var misplaced = regexp.MustCompile(`^(yaml: )?(line \d+: )?did not find expected (key|'-' indicator)$`)

// misplacedLine returns the fault of a line that fits no list or object above it, or nil if err is
// about something else. The parser names the line on which the list or object began, which may be far off.
func misplacedLine(text []byte, err error) error {
	if !misplaced.MatchString(err.Error()) {
		return nil
	}
	lines := bytes.SplitAfter(text, []byte("\n"))
	first := sort.Search(len(lines), func(last int) bool {
		decoder := yaml.NewDecoder(bytes.NewReader(bytes.Join(lines[:last+1], nil)))
		for {
			if err := decoder.Decode(new(Value)); err != nil {
				return misplaced.MatchString(err.Error())
			}
		}
	})
	return fmt.Errorf("line %d: this does not fit what is above it; line it up with the keys or entries beside it, and close a quote only at a value's end", first+1)
}

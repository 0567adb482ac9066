package scenario

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// args is the words of a command. Single quotes keep spaces in a word, and mean nothing else.
// Its methods take words away and remember the first mistake, which done returns.
type args struct {
	words []string
	err   error
}

var wordPattern = regexp.MustCompile(`(?:'[^']*'|[^\s'])+`)

func newArgs(text string) *args {
	a := &args{words: wordPattern.FindAllString(text, -1)}
	for i, word := range a.words {
		a.words[i] = strings.ReplaceAll(word, "'", "")
	}
	if strings.Count(text, "'")%2 == 1 {
		a.err = errors.New("a quote is not closed")
	}
	return a
}

func (a *args) fail(format string, v ...any) {
	if a.err == nil {
		a.err = fmt.Errorf(format, v...)
	}
}

func (a *args) done() error {
	if a.more() {
		a.fail("unexpected %q", a.words[0])
	}
	return a.err
}

func (a *args) more() bool { return len(a.words) > 0 }

func (a *args) word(what string) string {
	if !a.more() {
		a.fail("want %s", what)
		return ""
	}
	word := a.words[0]
	a.words = a.words[1:]
	return word
}

func (a *args) rest() []string {
	rest := a.words
	a.words = nil
	return rest
}

// some takes the remaining words, of which there must be one.
func (a *args) some(what string) []string {
	first := a.word(what)
	return append([]string{first}, a.rest()...)
}

func (a *args) oneOf(choices ...string) string {
	what := "one of " + strings.Join(choices, ", ")
	word := a.word(what)
	if !slices.Contains(choices, word) {
		a.fail("want %s, not %q", what, word)
	}
	return word
}

// take removes the words, wherever they are, for which match is true.
func (a *args) take(match func(string) bool) (taken []string) {
	a.words = slices.DeleteFunc(a.words, func(word string) bool {
		if !match(word) {
			return false
		}
		taken = append(taken, word)
		return true
	})
	return taken
}

func (a *args) flag(name string) bool {
	return len(a.take(func(word string) bool { return word == name })) > 0
}

// option takes name=value.
func (a *args) option(name, fallback string) string {
	for _, word := range a.take(func(word string) bool { return strings.HasPrefix(word, name+"=") }) {
		fallback = word[len(name)+1:]
	}
	return fallback
}

func (a *args) intOption(name string, fallback int) int {
	return a.atoi(a.option(name, strconv.Itoa(fallback)))
}

func (a *args) atoi(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		a.fail("want a number, not %q", text)
	}
	return n
}

// regexp takes a pattern that ignores case, and whose dot matches a line break.
func (a *args) regexp(format string) *regexp.Regexp {
	re, err := regexp.Compile("(?is)" + fmt.Sprintf(format, a.word("a pattern")))
	if err != nil {
		a.fail("%v", err)
	}
	return re
}

func (a *args) pattern() *regexp.Regexp { return a.regexp("%s") }

// call takes a pattern for the first words of a call.
func (a *args) call() *regexp.Regexp { return a.regexp(`^(?:%s)(?:\W|$)`) }

func (a *args) side() role {
	if a.oneOf("source", "target") == "target" {
		return target
	}
	return source
}

// A bound is a range of counts: 3, <=3, >=3 or 1..3.
type bound struct{ min, max int }

func (a *args) bound(text string) bound {
	if n, ok := strings.CutPrefix(text, "<="); ok {
		return bound{0, a.atoi(n)}
	}
	if n, ok := strings.CutPrefix(text, ">="); ok {
		return bound{a.atoi(n), math.MaxInt}
	}
	low, high, ok := strings.Cut(strings.TrimPrefix(text, "="), "..")
	if !ok {
		high = low
	}
	return bound{a.atoi(low), a.atoi(high)}
}

func (a *args) count() bound { return a.bound(a.word("a count")) }

func (b bound) holds(n int) bool { return b.min <= n && n <= b.max }

func (b bound) String() string {
	switch b.max {
	case b.min:
		return strconv.Itoa(b.min)
	case math.MaxInt:
		return fmt.Sprint("at least ", b.min)
	}
	return fmt.Sprint(b.min, " to ", b.max)
}

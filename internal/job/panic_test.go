package job

import (
	"errors"
	"io"
	"regexp"
	"testing"
)

func first(of []int) int { return of[0] }

func TestAPanicBecomesAnErrorThatNamesItsPlace(t *testing.T) {
	err := Contain(func() error { first(nil); return nil })
	want := regexp.MustCompile(`panic: runtime error: index out of range .*, at job\.first:\d+ < job\.TestAPanic`)
	if err == nil || !want.MatchString(err.Error()) {
		t.Errorf("got %v, want %s", err, want)
	}
	if err := Contain(func() error { return io.EOF }); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want the error as it was", err)
	}
}

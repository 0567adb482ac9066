package job

import (
	"regexp"
	"time"
)

// Failure is the latest error of a run of failures, and when that run began.
type Failure struct {
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
}

var digits = regexp.MustCompile(`\d+`)

// Then extends a run, or starts one at began if f is zero. It reports whether err is worth an
// event: more than the last error with other ids in it.
func (f Failure) Then(err error, began time.Time) (next Failure, news bool) {
	if f == (Failure{}) {
		return Failure{Message: err.Error(), Since: began}, true
	}
	return Failure{Message: err.Error(), Since: f.Since}, digits.ReplaceAllString(f.Message, "") != digits.ReplaceAllString(err.Error(), "")
}

// RetryDelay grows with the time that something has been failing for.
func RetryDelay(since time.Time) time.Duration {
	return min(50*time.Millisecond+time.Since(since)/5, 10*time.Second)
}

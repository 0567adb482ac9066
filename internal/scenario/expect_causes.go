package scenario

import "strings"

// causesCheck wants the cause of every recopy among the job's events to match. A repair makes
// the target right, so this is where it shows that the job had first got it wrong.
func causesCheck(_ *plan, a *args) check {
	want := a.pattern()
	return onStatus(func(s *status) (any, bool) {
		for _, e := range s.Events {
			if strings.HasSuffix(e.Kind, "_recopy") && !want.MatchString(e.Message) {
				return e, false
			}
		}
		return "no other cause", true
	})
}

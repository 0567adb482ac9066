package job_test

import (
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/job"
)

func TestURLsAreReadAndShownWithoutTheirPassword(t *testing.T) {
	for text, want := range map[string][2]string{
		"mysql://u@h/d":                               {"mysql://u@h:3306/d"},
		"\tMariaDB://u:p@h:1/d/\n":                    {"mysql://u@h:1/d", "p"},
		"mysql://u:a@b:c@h/d?sslmode=VERIFY_IDENTITY": {"mysql://u@h:3306/d?sslmode=verify-full", "a@b:c"},
		"postgresql://u%40x:%2F%3F%23%25+%FF@[::1]/d": {"postgres://u%40x@[::1]:5432/d", "/?#%+\xff"},
		"postgres://u@h/a%2Fb%40?schema=s%20t":        {"postgres://u@h:5432/a%2Fb%40?schema=s+t"},
		"postgres://u@h/d?schema=0":                   {"postgres://u@h:5432/d?schema=0"},
		"doris://u:@h/d/t?rpc_port=2&http_port=3":     {"doris://u@h:9030/d/t?http_port=3&rpc_port=2"},
	} {
		l, err := job.ParseURL(text)
		if err != nil || l.String() != want[0] || l.Password != want[1] {
			t.Errorf("%q: got %s with %q, and %v; want %q", text, l, l.Password, err, want)
		}
		if again, err := job.ParseURL(l.String()); err != nil || again.String() != want[0] {
			t.Errorf("%s came back as %s: %v", l, again, err)
		}
	}
}

func TestABadURLIsExplainedAndNeverQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"u:SECRET@h/d":                       "no URL",
		"jdbc:mysql://h/d?password=SECRET":   "scheme is unknown",
		"oracle://u:SECRET@h/d":              "scheme is unknown",
		"mysql://u:SECRET/x@h/d":             "percent-encode",
		"mysql://u:12/SECRET@h/d":            "percent-encode",
		"mysql://u:12?SECRET=x@h/d":          "percent-encode",
		"mysql://u:x@y/SECRET@h/d":           "percent-encode",
		"mysql://u:12#SECRET@h/d":            "percent-encode",
		"mysql://u:%SECRET@h/d":              "percent-encode",
		"mysql://u:SECRET/d":                 "check its port",
		"mysql://u:SECRET@::1/d":             "in brackets",
		"mysql://u:SECRET@h:0/d":             "port is invalid",
		"mysql://u:SECRET@h":                 "must name one database",
		"doris://u:SECRET@h/d/t/x":           "must name one database",
		"mysql://u@h/d?password=SECRET":      `"password" is unknown; mysql:// takes sslmode`,
		"mysql://u@h/d?schema=s":             `"schema" is unknown`,
		"mysql://u@h/d?sslmode=SECRET":       "TLS mode is invalid",
		"mysql://u@h/d?a=%SECRET":            "parameters cannot be read",
		"doris://u@h/d?http_port=SECRET":     "http_port is invalid",
		"postgres://u@h/d?schema=a&schema=b": "must have one value",
	} {
		if _, err := job.ParseURL(text); !isError(err, want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

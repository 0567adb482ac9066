package job_test

import (
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/job"
)

// FuzzURL checks that a URL is shown in a form that names the same place.
func FuzzURL(f *testing.F) {
	f.Add("postgresql://u%40x:%2F+@[::1]/a%2Fb%40?schema=s%20t&sslmode=require")
	f.Add("doris://::/d")
	f.Add("doris://u:@h:1/d/t?rpc_port=2&http_port=3")
	f.Fuzz(func(t *testing.T, text string) {
		l, err := job.ParseURL(text)
		if err != nil {
			return
		}
		l.Password = ""
		if again, err := job.ParseURL(l.String()); err != nil || !reflect.DeepEqual(again, l) {
			t.Fatalf("%#v came back from %s as %#v: %v", l, l, again, err)
		}
	})
}

// FuzzPassword checks that an encoded password arrives as it is, and that no part of one that is not encoded is ever shown.
func FuzzPassword(f *testing.F) {
	f.Add("a@b:", "%41")
	f.Add("12/", "?#")
	f.Fuzz(func(t *testing.T, before, after string) {
		const mark = "SECRET"
		password := before + mark + after
		if l, err := job.ParseURL("mysql://" + url.UserPassword("u", password).String() + "@h/d"); err != nil || l.Password != password {
			t.Fatalf("got %q: %v", l.Password, err)
		}
		l, err := job.ParseURL("mysql://u:" + password + "@h/d")
		if strings.Contains(l.String(), mark) || err != nil && strings.Contains(err.Error(), mark) {
			t.Fatalf("got %s: %v", l, err)
		}
	})
}

package document_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/dorisync/dorisync/internal/document"
	"github.com/dorisync/dorisync/internal/testalloc"
)

type account struct {
	Password string            `json:"password" yaml:"password"`
	Port     int               `json:"port" yaml:"port"`
	Tables   []string          `json:"tables" yaml:"tables"`
	Hosts    map[string]string `json:"hosts" yaml:"hosts"`
}

func readAccount(text string) (a account, _ error) {
	data, err := document.Read(strings.NewReader(text))
	if err != nil {
		return a, err
	}
	values, err := document.ParseFile(data)
	if err != nil || len(values) == 0 {
		return a, err
	}
	return a, document.Fit(values[0], &a)
}

// FuzzFile checks that any file takes bounded memory, and that what it says can be saved and read again.
func FuzzFile(f *testing.F) {
	f.Add("x-base: &b {port: '4'}\n<<: [*b]\npassword: 007\ntables: [a, &t b, *t]\nhosts: {a: b}\n---\n")
	f.Add("\ufeff{\"password\": \"\\u00e9\", // a comment\n\"tables\": [1,],}")
	f.Add("&a {<<: *a}")
	f.Fuzz(func(t *testing.T, text string) {
		const aliases = 64 << 20 // they may multiply up to a limit
		var first account
		var err error
		if testalloc.Within(t, aliases+2000*len(text), func() { first, err = readAccount(text) }); err != nil {
			return
		}
		saved, _ := json.Marshal(first) // it has only text and numbers
		if second, err := readAccount(string(saved)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v: %v", first, second, err)
		}
	})
}

// FuzzPassword checks that a quoted password arrives as it is, and that one without quotes is in no error.
func FuzzPassword(f *testing.F) {
	for _, before := range []string{"", "*", "!", "&", "a: ", "\"", "%"} {
		f.Add(before, " #\\")
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		const mark = "SECRET"
		password := before + mark + after
		if !utf8.ValidString(password) || strings.ContainsAny(password, "\r\n\u0085\u2028\u2029") {
			t.Skip("it is no line of text")
		}
		for _, save := range []func(any) ([]byte, error){json.Marshal, yaml.Marshal} {
			saved, _ := save(account{Password: password}) // it has only text and numbers
			if got, err := readAccount(string(saved)); err != nil || got.Password != password {
				t.Fatalf("%s gives %q: %v", saved, got.Password, err)
			}
		}
		if _, err := readAccount("password: " + password + "\nport: 1\n"); err != nil && strings.Contains(err.Error(), mark) {
			t.Fatal(err)
		}
	})
}

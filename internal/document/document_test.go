package document_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/dorisync/dorisync/internal/document"
)

type policy string

func (policy) Words() []string { return []string{"stop", "null"} }

type login struct {
	Password string `json:"password,omitempty"`
	Port     int    `json:"port,omitempty"`
}

type sample struct {
	Name    string            `json:"name,omitempty"`
	Source  login             `json:"source,omitzero"`
	Target  login             `json:"target,omitzero"`
	Exclude []string          `json:"exclude,omitempty"`
	OnUnfit policy            `json:"on_unfit,omitempty"`
	Clean   bool              `json:"clean,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
}

// read returns what a file's documents say, as JSON, or else the error.
func read(file string) string {
	text, err := document.Read(strings.NewReader(file))
	if err != nil {
		return err.Error()
	}
	values, err := document.ParseFile(text)
	var all []byte
	for i := 0; err == nil && i < len(values); i++ {
		var s sample
		err = document.Fit(values[i], &s)
		one, _ := json.Marshal(s) // it holds only plain values
		all = append(all, one...)
	}
	if err != nil {
		return err.Error()
	}
	return string(all)
}

// asSaved returns a text as editors on each system write it.
func asSaved(t *testing.T, text string) map[string]string {
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	little, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	big, other := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	if err = errors.Join(err, other); err != nil {
		t.Fatal(err)
	}
	return map[string]string{"plain": text, "CRLF": windows, "BOM": "\ufeff" + text, "UTF-16LE": little, "UTF-16BE": big}
}

func TestAFileSaysTheSameHoweverItIsWritten(t *testing.T) {
	const want = `{"name":"café","source":{"password":"007","port":9030},"exclude":["tmp_*"],"on_unfit":"null","clean":true}`
	for _, text := range []string{
		want,
		"// a job\n{\n\t\"name\": \"caf\\u00e9\", /* ours */\n\t\"source\": {\"password\": \"007\", \"port\": \"9030\"},\n" +
			"\t\"exclude\": [\"tmp_*\",],\n\t\"on_unfit\": \"NULL\", \"clean\": \"True\",\n} // end",
		"# a job\nname: café # ours\nsource:\n  password: 007\n  port: 9030\nexclude:\n- tmp_*\non_unfit: null\nclean: yes\n",
		"---\nName: café\nsource: {password: '007', port: ' 9030 '}\nexclude: [tmp_*]\non_unfit: Null\nclean: ON\n---\n",
		"x-login: &login {password: '007', port: 1}\nname: café\nsource: {port: 9030.0, <<: *login}\nexclude: [tmp_*]\non_unfit: 'null'\nclean: true\n",
		"# JSON with a comment of YAML's\n" + want,
	} {
		for how, file := range asSaved(t, text) {
			if got := read(file); got != want {
				t.Errorf("%s, %q:\ngot  %s\nwant %s", how, text, got, want)
			}
		}
	}
}

func TestAFaultIsNamedWithItsLineAndWithoutItsValue(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\n\nexlude: [a]":                                `line 3: unknown key "exlude"; did you mean "exclude"?`,
		"name: a\non-unfit: stop":                               `line 2: unknown key "on-unfit"; did you mean "on_unfit"?`,
		"{\n// one\n\"source\": {\n\"pasword\": 1}}":            `line 4: unknown key "pasword"; did you mean "password"?`,
		"source:\n  colour: SECRET":                             `line 2: unknown key "colour"; the keys here are password, port`,
		"source: {password:SECRET}":                             `line 1: unknown key "password..."`,
		"name: a\nname: b":                                      `line 2: the key "name" is given on line 1 already`,
		"name: a\nName: b":                                      `line 2: the key "Name" is given on line 1 already`,
		"source:\n  port: SECRET":                               "line 2: source.port must be a whole number",
		"clean: SECRET":                                         "line 1: clean must be true or false",
		"exclude: SECRET":                                       "line 1: exclude must be a list",
		"exclude:\n- a\n-":                                      "line 3: an entry of exclude is empty",
		"source: SECRET":                                        "line 1: source must be an object",
		"source:\n  password: !SECRET":                          "line 2: a value that starts with ! needs quotes",
		"source:\n  password: &SECRET":                          "line 2: a value that starts with & needs quotes",
		"source:\n  password: *SECRET":                          "an alias has no anchor",
		"source:\n  password: #SECRET":                          "line 2: the password is read as no value",
		"source:\n  password: #SECRET\n  port: 1":               "line 2: the password is read as no value",
		"source:\n  password: Null":                             "line 2: the password is read as no value",
		"exclude:\n  - a\n  - b\n c: SECRET\nname: a":           "line 4: this does not fit",
		"name: a\nexclude:\n  - a: 1\n    b: 2\n   c: SECRET\n": "line 5: this does not fit",
		"source:\n\tpassword: SECRET":                           "line 2",
		"{\"name\": \"a\"\n\"source\": \"SECRET\"}":             "line 2: this is not JSON",
		"{\"name\": \"SECRET\"":                                 "cut short",
		"source: &a\n  <<: *a":                                  "than the limit",
		"{\"name\": " + strings.Repeat("[", 100_000):            "than the limit",
	} {
		for how, file := range asSaved(t, text) {
			if got := read(file); !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
				t.Errorf("%s, %.80q:\ngot  %s\nwant %s", how, text, got, want)
			}
		}
	}
}

func TestAnEncodingThatCannotBeToldIsRefused(t *testing.T) {
	for _, file := range []string{"name: caf\xe9", "n\x00a\x00m\x00e\x00"} {
		if got := read(file); got != document.ErrEncoding.Error() {
			t.Errorf("%q: got %s", file, got)
		}
	}
}

func TestTheKeysOfAMapKeepTheirCase(t *testing.T) {
	if got, want := read("labels: {a: 1, A: 2, x-b: 3}"), `{"labels":{"A":"2","a":"1","x-b":"3"}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTextStaysAsItIsWritten(t *testing.T) {
	for _, text := range []string{"no", "0123", "1e3", "0x1F", "1_0", "1.10", "a#b", "a//b", "12:30", "2026-01-01", ".inf", "123456789012345678901234567890"} {
		if got, want := read("source:\n  password: "+text), `{"source":{"password":"`+text+`"}}`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for _, number := range []string{"1e3", "1.10", "123456789012345678901234567890"} {
		if got, want := read(`{"source":{"password":`+number+`}}`), `{"source":{"password":"`+number+`"}}`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAliasesCannotMultiplyALongText(t *testing.T) {
	long := strings.Repeat("x", 1<<16)
	for _, file := range []string{
		"x-a: &a " + long + "\nexclude: [" + strings.Repeat("*a,", 300) + "]",
		"x-a: &a\n  ? " + long + "\n  : 1\nlabels: {<<: [" + strings.Repeat("*a,", 300) + "]}",
	} {
		if got := read(file); !strings.Contains(got, "than the limit") {
			t.Errorf("got %.80s", got)
		}
	}
}

package job_test

import (
	"encoding/json"
	"testing"

	"github.com/dorisync/dorisync/internal/job"
)

// specWith returns a job from MySQL, with some JSON laid over it.
func specWith(t *testing.T, overlay string) job.Spec {
	t.Helper()
	s := job.Spec{
		Name: "a", CDC: &job.CDC{Kind: job.MySQL},
		Source: job.Endpoint{Host: "db", QueryPort: 3306, User: "u", Database: "shop"},
		Target: job.Endpoint{Host: "fe", QueryPort: 9030, User: "u", Database: "shop"},
	}
	if err := json.Unmarshal([]byte("{"+overlay+"}"), &s); err != nil {
		t.Fatalf("%s: %v", overlay, err)
	}
	return s
}

func TestACDCSpecIsValidated(t *testing.T) {
	for overlay, want := range map[string]string{
		``:                    "",
		`"replication_num":3`: "",
		`"cdc":{"kind":"postgres","slot":"s_1","publication":"P","schema":"x"}`: "",
		`"cdc":{"tables":{"a":{"target":"b"},"b":{"target":"a"}}}`:              "",
		`"exclude":["b"],"cdc":{"tables":{"a":{"target":"b"},"b":{}}}`:          "",

		`"cdc":null`:                                      "thrift_port is invalid",
		`"cdc":{"kind":"doris"}`:                          "kind of source is invalid",
		`"clean_target":true`:                             "clean_target is for a Doris source",
		`"storage_medium":"ssd"`:                          "storage_medium is for a Doris source",
		`"cdc":{"slot":"s"}`:                              "slot is for a PostgreSQL source",
		`"cdc":{"kind":"postgres","slot":"S"}`:            "slot is invalid",
		`"cdc":{"kind":"postgres","shadow_tables":["x"]}`: "shadow_tables is for a MySQL source",
		`"cdc":{"shadow_tables":["{table}"]}`:             "pattern",
		`"cdc":{"start":"earliest"}`:                      "use initial, latest, position or snapshot",
		`"cdc":{"start":"position"}`:                      "position is empty",
		`"cdc":{"start":"latest","position":"x"}`:         "position is set",
		`"cdc":{"on_unfit":"ignore"}`:                     "on_unfit is invalid",
		`"cdc":{"on_drop":"x"}`:                           "use keep or drop",
		`"cdc":{"chunk_rows":-1}`:                         "chunk_rows is invalid",
		`"cdc":{"parallelism":65}`:                        "use 1 to 64",
		`"cdc":{"batch_interval":1}`:                      "batch_interval is invalid",
		`"cdc":{"max_string_bytes":-1}`:                   "max_string_bytes is invalid",
		`"cdc":{"properties":{" ":"1"}}`:                  "property name",
		`"cdc":{"tables":{"":{}}}`:                        "empty name",
		`"cdc":{"tables":{"t":{"on_unfit":"x"}}}`:         `table "t": on_unfit is invalid`,
		`"cdc":{"tables":{"t":{"key":["a","A"]}}}`:        "twice",

		`"cdc":{"kind":"postgres","start":"snapshot","slot":"s"}`:      "reads no log",
		`"cdc":{"tables":{"t":{"key":["a"],"exclude_columns":["A"]}}}`: "a key cannot be left out",
		`"cdc":{"tables":{"a":{"target":"x"},"b":{"target":"x"}}}`:     `"a" and "b" both have the target "x"`,
		`"include":["a","b"],"cdc":{"tables":{"a":{"target":"b"}}}`:    `both have the target "b"`,
	} {
		if err := specWith(t, overlay).Validate(); !isError(err, want) {
			t.Errorf("%s: got %v, want %q", overlay, err, want)
		}
	}
}

func TestWhichCDCJobsShareATarget(t *testing.T) {
	const (
		elsewhere = `"source":{"host":"other","query_port":3306,"database":"shop"},`
		tableJob  = `"cdc":null,"source":{"host":"fe0","table":"s"},"target":{"host":"fe","query_port":9030,"database":"shop","table":"t"}`
	)
	for pair, want := range map[[2]string]bool{
		{``, ``}:                true,
		{``, `"include":["t"]`}: true,
		{`"include":["t"]`, elsewhere + `"include":["t"]`}:                           true,
		{`"include":["t"]`, tableJob}:                                                true,
		{`"include":["t"]`, elsewhere + `"cdc":{"tables":{"s":{"target":"t"}}}`}:     true,
		{`"cdc":{"kind":"postgres"}`, `"cdc":{"kind":"postgres","schema":"public"}`}: true,

		{``, `"target":{"host":"fe","query_port":9030,"database":"b"}`}:              false,
		{`"exclude":["t"]`, `"include":["t"]`}:                                       false,
		{`"include":["a*"]`, `"include":["b*"]`}:                                     false,
		{``, elsewhere + `"include":["t"]`}:                                          false,
		{`"include":["s"]`, tableJob}:                                                false,
		{`"include":["t"]`, `"include":["t"],"cdc":{"tables":{"t":{"target":"u"}}}`}: false,
		{`"cdc":{"kind":"postgres"}`, `"cdc":{"kind":"postgres","schema":"b"}`}:      false,
	} {
		a, b := specWith(t, pair[0]), specWith(t, pair[1])
		if a.SharesTarget(b) != want || b.SharesTarget(a) != want {
			t.Errorf("%q: want %v both ways", pair, want)
		}
	}
}

package sandbox

import (
	"strings"
	"testing"
)

func TestStartRefuses(t *testing.T) {
	for want, o := range map[string]Options{
		"port 70000 is out of range": {QueryPort: 70000},
		"port 9030 is given twice":   {QueryPort: 9030, RPCPort: 9030},
		"cannot run -1 backends":     {Backends: -1},
		"is negative":                {RTT: -1},
		`cannot act as Doris "1.2"`:  {Version: "1.2"},
		`storage medium "tape"`:      {Media: []string{"tape"}},
		"is not a Doris FE":          {FEHome: t.TempDir()},
		"has its own version":        {FEHome: t.TempDir(), Version: "2.1"},
		"only one real FE":           {FEHome: t.TempDir(), Frontends: 2},
	} {
		if _, err := Start(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", o, err, want)
		}
	}
}

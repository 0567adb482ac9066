package job_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/job"
)

func TestASpecHasLimits(t *testing.T) {
	text := func(n int) string { return strings.Repeat("x", n) }
	cdc := func(s *job.Spec, c job.CDC) {
		c.Kind, s.Source.RPCPort, s.Target.RPCPort = job.MySQL, 0, 0
		s.CDC = &c
	}
	for field, c := range map[string]struct {
		limit int
		set   func(s *job.Spec, n int)
	}{
		"name":         {512, func(s *job.Spec, n int) { s.Name = text(n) }},
		"host":         {512, func(s *job.Spec, n int) { s.Target.Host = text(n) }},
		"user":         {512, func(s *job.Spec, n int) { s.Source.User = text(n) }},
		"database":     {512, func(s *job.Spec, n int) { s.Target.Database = text(n) }},
		"table":        {512, func(s *job.Spec, n int) { s.Source.Table, s.Target.Table = "t", text(n) }},
		"host_mapping": {512, func(s *job.Spec, n int) { s.Source.HostMapping = map[string]string{"a": text(n)} }},
		"password":     {64 << 10, func(s *job.Spec, n int) { s.Source.Password = text(n) }},
		"include":      {512, func(s *job.Spec, n int) { s.Include = []string{"a", text(n)} }},
		"exclude":      {1000, func(s *job.Spec, n int) { s.Exclude = slices.Repeat([]string{"a"}, n) }},
		"tables":       {512, func(s *job.Spec, n int) { cdc(s, job.CDC{Tables: map[string]job.TableOptions{text(n): {}}}) }},
	} {
		at := job.Endpoint{Host: "h", QueryPort: 1, RPCPort: 2, User: "u", Database: "d"}
		spec := job.Spec{Name: "a", Source: at, Target: at}
		if c.set(&spec, c.limit); spec.Validate() != nil {
			t.Errorf("%s at its limit: %.200v", field, spec.Validate())
		}
		c.set(&spec, c.limit+1)
		if err := spec.Validate(); err == nil || !strings.Contains(err.Error(), field) || !strings.Contains(err.Error(), "the limit is") || len(err.Error()) > 200 {
			t.Errorf("%s past its limit: %.200v", field, err)
		}
	}
}

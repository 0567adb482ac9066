package store

import (
	"database/sql"
	"net/url"
	"testing"

	"github.com/dorisync/dorisync/internal/dbserver"
)

func TestAStoreCanLiveInASchemaOfItsOwn(t *testing.T) {
	on(t, []string{"postgres"}, func(t *testing.T, f *fixture) {
		for path, want := range map[string]string{"CCR": "ccr", `"Quoted"`: "Quoted"} {
			u, err := url.Parse(f.location)
			must(t, err)
			u.User = url.UserPassword(dbserver.User, f.server.Password) // who may create a schema
			options := u.Query()
			options.Set("search_path", path)
			u.RawQuery = options.Encode()
			s := mustOpen(t, u.String())
			var schema string
			must(t, s.read(t.Context(), func(rows *sql.Rows) error { return rows.Scan(&schema) }, "SELECT current_schema()"))
			equal(t, want, schema)
			jobs, err := s.List(t.Context())
			must(t, err)
			equal(t, 0, len(jobs)) // the fixture's job is in another schema
		}
	})
}

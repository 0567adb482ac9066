package store

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/secret"
)

// fixtureKey has sealed testdata/sealed-2.jsonl.
const fixtureKey = "a-key-for-the-fixtures-and-nothing-else"

// crm is the job that the fixtures of format 2 add. It has all that is new in that format.
var crm = job.Spec{
	Name: "crm",
	Source: job.Endpoint{Host: "127.0.0.1", QueryPort: 5432, User: "u", Password: "p\xff", Database: "crm",
		TLS: job.TLS{Mode: job.TLSVerifyCA, ServerName: "db", CA: "ca", Certificate: "certificate", Key: "key"}},
	Target: job.Endpoint{Host: "127.0.0.1", QueryPort: 9030, HTTPPort: 8030, User: "w", PasswordFrom: "env:P", Database: "crm", PlainHTTP: true},
	CDC: &job.CDC{
		Kind: job.Postgres, Schema: "s", Slot: "slot", Publication: "publication", ShadowTables: []string{"_{table}_new"},
		Start: job.StartAt, Position: "0/16B3748", Properties: map[string]string{"a": "b"}, OnUnfit: job.UnfitNull, OnDrop: job.DropFollow,
		ChunkRows: 10, Parallelism: 2, BatchInterval: time.Second, MaxStringBytes: 100,
		Tables: map[string]job.TableOptions{"people": {
			Target: "contacts", Key: []string{"id"}, ExcludeColumns: []string{"ssn"}, TextColumns: []string{"n"},
			Properties: map[string]string{"c": "d"}, OnUnfit: job.UnfitSkip,
		}},
	},
}

// The fixtures never change: a field that is renamed, or another cipher, must fail here.
// Package ccr reads the rest of them.
func TestFormat2IsUnderstood(t *testing.T) {
	keys, err := secret.ParseKeys(fixtureKey)
	must(t, err)
	var places []string
	for _, name := range []string{"format-2.sqlite", "format-2.jsonl", "sealed-2.jsonl"} {
		content, err := os.ReadFile(filepath.Join("testdata", name))
		must(t, err)
		path := filepath.Join(t.TempDir(), "a.db")
		if filepath.Ext(name) == ".jsonl" {
			must(t, errOf(Import(t.Context(), path, bytes.NewReader(content))))
		} else {
			must(t, os.WriteFile(path, content, 0o600))
		}
		s := mustOpen(t, path, keys...)
		j, err := s.Get(t.Context(), "crm")
		must(t, err)
		equal(t, crm, j.Spec)
		entries, err := s.Ledger(t.Context(), "")
		must(t, err)
		places = append(places, string(entries[0].Where))
	}
	equal(t, places[:2], places[1:])
}

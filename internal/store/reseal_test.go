package store

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/secret"
)

// planted has a password that JSON would spoil, one that it only escapes, and a TLS key.
var planted = job.Spec{
	Name:   "planted",
	Source: job.Endpoint{Host: "a", Password: "HIDDEN\x00\xff\xc3'\"\\"},
	Target: job.Endpoint{Host: "b", Password: "\x00\ufffd'\"\\\n HIDDEN", TLS: job.TLS{Key: "HIDDEN"}},
}

func showsPlanted(content []byte) bool {
	return bytes.Contains(content, []byte("HIDDEN")) || bytes.Contains(content, []byte(base64.StdEncoding.EncodeToString([]byte("HIDDEN"))))
}

func newKey(t *testing.T) secret.Key {
	keys, err := secret.ParseKeys(rand.Text() + rand.Text())
	must(t, err)
	return keys[0]
}

// plant makes the fixture's job one with secrets, in its spec and in a ledger entry.
func (f *fixture) plant() {
	f.t.Helper()
	var err error
	f.job, err = f.Create(f.t.Context(), job.New(planted))
	must(f.t, err)
	e := f.job.Entry(job.EntryCopy, "a")
	e.Where, err = json.Marshal(planted)
	must(f.t, err)
	f.save(Change{Ledger: Postings{Enter: []job.Entry{e}, Commit: []job.Entry{e}}})
}

func (f *fixture) hasPlanted() {
	f.t.Helper()
	j, err := f.Get(f.t.Context(), planted.Name)
	must(f.t, err)
	var where job.Spec
	must(f.t, json.Unmarshal(f.ledger()[0].Where, &where))
	equal(f.t, []job.Spec{planted, planted}, []job.Spec{j.Spec, where})
}

func (f *fixture) reopen(keys ...secret.Key) {
	f.t.Helper()
	must(f.t, f.Close())
	f.Store = mustOpen(f.t, f.location, keys...)
}

func (f *fixture) export(keys ...secret.Key) []byte {
	f.t.Helper()
	var export bytes.Buffer
	must(f.t, errOf(Export(f.t.Context(), f.location, &export, keys...)))
	return export.Bytes()
}

func TestKeysAreSetRotatedAndTakenOff(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		first, second := newKey(t), newKey(t)
		f.plant()
		for _, step := range []struct {
			keys   secret.Keys
			sealed bool
		}{
			{nil, false}, {secret.Keys{first}, true}, {secret.Keys{first, second}, true}, {secret.Keys{second, first}, true},
			{secret.Keys{second}, true}, {secret.Keys{{}, second}, false}, {nil, false},
		} {
			f.reopen(step.keys...)
			f.hasPlanted()
			equal(t, step.sealed, !showsPlanted(f.export()))
			// The job has kept its epoch, and what is written next is sealed alike.
			must(t, errOf(f.Rewrite(t.Context(), f.ledger()[0])))
			var err error
			f.job, err = f.Claim(t.Context(), f.job)
			must(t, err)
			equal(t, step.sealed, !showsPlanted(f.export()))
		}
	})
}

func TestAWrongOrMissingKeyChangesNothing(t *testing.T) {
	onEachKind(t, func(t *testing.T, f *fixture) {
		key := newKey(t)
		f.reopen(key)
		f.plant()
		f.exec("UPDATE dorisync_jobs SET body = '{}' WHERE name <> ?", planted.Name) // a plain row, which any key could seal
		before := f.export()
		must(t, f.Close())
		refused(t, secret.ErrKey, errOf(Open(t.Context(), f.location)), errOf(Open(t.Context(), f.location, newKey(t))))
		equal(t, before, f.export())
		f.reopen(key)
		f.hasPlanted()
	})
}

func TestSealedEndpointsCannotBeMoved(t *testing.T) {
	on(t, kinds[:1], func(t *testing.T, f *fixture) {
		f.reopen(newKey(t))
		other := f.job
		f.plant()
		f.exec("UPDATE dorisync_jobs SET body = json_set(body, '$.spec.source.host', 'elsewhere')")
		f.hasPlanted()
		f.exec("UPDATE dorisync_jobs SET body = json_set(body, '$.sealed', (SELECT body ->> 'sealed' FROM dorisync_jobs WHERE id = ?))", f.job.ID)
		if _, err := f.Get(t.Context(), other.Spec.Name); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("got %v", err)
		}
	})
}

func TestSealingLeavesNoPlainCopyInAFile(t *testing.T) {
	on(t, kinds[:1], func(t *testing.T, f *fixture) {
		onDisk := func() (content []byte) {
			files, err := os.ReadDir(filepath.Dir(f.location))
			must(t, err)
			for _, file := range files {
				part, err := os.ReadFile(filepath.Join(filepath.Dir(f.location), file.Name()))
				must(t, err)
				content = append(content, part...)
			}
			return content
		}
		gone, err := f.Create(t.Context(), job.New(job.Spec{Name: "gone", Source: job.Endpoint{Password: strings.Repeat("HIDDEN", 10_000)}}))
		must(t, err)
		f.plant()
		must(t, f.Delete(t.Context(), gone))
		equal(t, true, showsPlanted(onDisk()))
		f.reopen(newKey(t))
		equal(t, false, showsPlanted(onDisk()))
		f.hasPlanted()
	})
}

func TestAnExportIsSealedWithTheKeyGiven(t *testing.T) {
	on(t, kinds[:1], func(t *testing.T, f *fixture) {
		first, second := newKey(t), newKey(t)
		f.plant()
		plain, sealed := f.export(), f.export(first)
		equal(t, false, showsPlanted(sealed))
		for _, c := range []struct {
			export          []byte
			imports, serves secret.Keys
		}{
			{plain, secret.Keys{first}, secret.Keys{first}}, {sealed, nil, secret.Keys{first}}, {sealed, secret.Keys{second, first}, secret.Keys{second}},
		} {
			to := &fixture{t: t, job: f.job}
			to.location, _ = newLocation(t, "sqlite")
			refused(t, secret.ErrKey, errOf(Import(t.Context(), to.location, bytes.NewReader(sealed), second)))
			must(t, errOf(Import(t.Context(), to.location, bytes.NewReader(c.export), c.imports...)))
			equal(t, false, showsPlanted(to.export()))
			to.Store = mustOpen(t, to.location, c.serves...)
			to.hasPlanted()
		}
	})
}

func TestNoNodeSealsWhatALiveOneCannotOpen(t *testing.T) {
	onServers(t, func(t *testing.T, f *fixture) {
		ctx, key := t.Context(), newKey(t)
		f.plant()
		must(t, f.Join(ctx, job.Node{Name: "a"}, time.Hour, true))
		refused(t, secret.ErrKey, errOf(Open(ctx, f.location, key)))
		f.hasPlanted()

		keyless := mustOpen(t, f.location)
		f.reopen(secret.Key{}, key)
		must(t, f.Join(ctx, job.Node{Name: "a"}, time.Hour, true))
		must(t, mustOpen(t, f.location, key).Join(ctx, job.Node{Name: "b"}, time.Hour, true))
		f.hasPlanted()
		refused(t, secret.ErrKey, keyless.Join(ctx, job.Node{Name: "c"}, time.Hour, true))
		f.lists("a true", "b true")
	})
}

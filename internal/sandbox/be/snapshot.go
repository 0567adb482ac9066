package be

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/tablet"
)

const (
	defaultSnapshotLife = 48 * time.Hour
	headerSuffix        = ".hdr"
	dataFile            = "rowsets_0.dat"
)

// A snapshot is a directory of files: a header with a tablet's settings, and its rowsets.
type snapshot struct {
	dir     string // <path>/<tablet>/<schema hash>
	scope   agent.Scope
	expires time.Time
	files   map[string][]byte // replaced, never changed
	moved   bool
}

func (s *snapshot) expired(now time.Time) bool { return now.After(s.expires) }

// A snapshotStore holds snapshots by their paths.
type snapshotStore struct {
	mu     sync.Mutex
	byPath map[string]*snapshot
	swept  time.Time
}

// add keeps a snapshot that is there already, since a download may have filled it.
func (s *snapshotStore) add(root string, snap *snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byPath == nil {
		s.byPath = map[string]*snapshot{}
	}
	if time.Since(s.swept) > time.Second { // a backup adds one for each tablet
		s.expire()
	}
	if old := s.byPath[root]; old == nil || old.expired(time.Now()) {
		s.byPath[root] = snap
	}
}

func (s *snapshotStore) expire() {
	s.swept = time.Now()
	maps.DeleteFunc(s.byPath, func(_ string, snap *snapshot) bool { return snap.expired(s.swept) })
}

// update changes the snapshot in a directory, and returns it as it was before.
func (s *snapshotStore) update(dir string, change func(*snapshot)) (snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	dir = path.Clean(dir)
	snap := s.byPath[path.Dir(path.Dir(dir))]
	if snap == nil || snap.dir != dir || snap.expired(time.Now()) {
		return snapshot{}, failure(wire.NotFound, "snapshot path does not exist: %s", dir)
	}
	before := *snap
	change(snap)
	return before, nil
}

func (s *snapshotStore) get(dir string) (snapshot, error) { return s.update(dir, func(*snapshot) {}) }

func (s *snapshotStore) release(root string) error {
	if !strings.Contains(root, "/snapshot/") {
		return fmt.Errorf("released snapshot path illegal. path: %s", root)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byPath, path.Clean(root))
	return nil
}

func (s *snapshotStore) count(scope agent.Scope) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expire()
	n := 0
	for _, snap := range s.byPath {
		if covers(scope, snap.scope) {
			n++
		}
	}
	return n
}

// makeSnapshot names the snapshot after its tablet and its cause, so that a repeat leaves only one.
func (p *process) makeSnapshot(req *agent.SnapshotRequest, cause string, result *agent.FinishTaskRequest) error {
	t, err := p.tablets.get(req.TabletID)
	if err != nil {
		return err
	}
	if err := p.faults.pass(p.ctx, agent.MakeSnapshot, t.Scope()); err != nil {
		return err
	}
	if backup := req.Version > 0; backup && p.faults.pass(p.ctx, agent.Cooled, t.Scope()) != nil {
		return failure(wire.NotImplemented, "currently not support backup tablet with cooldowned remote data. tablet=%d", t.ID)
	}
	image, err := t.Freeze(req.Version, req.CopyBinlog)
	if err != nil {
		return err
	}
	life := cmp.Or(time.Duration(req.Timeout)*time.Second, defaultSnapshotLife)
	root := fmt.Sprintf("%s/snapshot/%s.%d.%.0f", p.disk(image.Meta.Medium).RootPath, cause, t.ID, life.Seconds())
	files := map[string][]byte{
		fmt.Sprint(t.ID, headerSuffix): marshal(&tablet.Image{Meta: image.Meta, Version: image.Version}),
		dataFile:                       marshal(image),
	}
	dir := fmt.Sprintf("%s/%d/%d", root, t.ID, cmp.Or(req.SchemaHash, image.Meta.SchemaHash))
	p.snapshots.add(root, &snapshot{dir: dir, scope: t.Scope(), expires: time.Now().Add(life), files: files})
	result.SnapshotPath, result.SnapshotFiles = root, slices.Sorted(maps.Keys(files))
	return nil
}

func (p *process) makeSnapshotCall(_ context.Context, req *agent.SnapshotRequest) (*agent.AgentResult, error) {
	var made agent.FinishTaskRequest
	err := p.makeSnapshot(req, fmt.Sprint("call", p.lastID.Add(1)), &made)
	return &agent.AgentResult{Status: statusOf(err), SnapshotPath: made.SnapshotPath}, nil
}

func (p *process) releaseSnapshotCall(ctx context.Context, root *string) (*agent.AgentResult, error) {
	clock.Slept(ctx, p.config.RTT)
	return &agent.AgentResult{Status: statusOf(p.snapshots.release(*root))}, nil
}

func (b *Backend) acceptsToken(token string) bool {
	return subtle.ConstantTimeCompare([]byte(token), []byte(b.master.Load().Token)) == 1
}

// serveSnapshot lists a snapshot's directory, or sends one of its files.
func (p *process) serveSnapshot(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if !p.acceptsToken(query.Get("token")) {
		http.Error(w, "invalid token", http.StatusUnauthorized)
		return
	}
	file := query.Get("file")
	if snap, err := p.snapshots.get(file); err == nil {
		writeFile(w, []byte(strings.Join(slices.Sorted(maps.Keys(snap.files)), "\n")))
		return
	}
	snap, _ := p.snapshots.get(path.Dir(file))
	data, ok := snap.files[path.Base(file)]
	if !ok {
		http.Error(w, "file not exist", http.StatusNotFound)
		return
	}
	if r.Method == http.MethodGet && path.Base(file) == dataFile {
		p.counters.add(snap.scope, func(s *agent.Stats) { s.SnapshotDownloads++ })
	}
	writeFile(w, data)
}

// fetchSnapshot downloads the files of a snapshot's directory from another BE.
func (p *process) fetchSnapshot(from wire.Address, dir, token string) (map[string][]byte, error) {
	get := func(file string) ([]byte, error) {
		query := url.Values{"token": {token}, "file": {file}, "channel": {"ingest_binlog"}}
		data, err := p.request(p.ctx, http.MethodGet, fmt.Sprintf("http://%s/api/_tablet/_download?%s", from, query.Encode()), nil)
		if err != nil {
			return nil, failure(wire.HTTPError, "%s, url=http://%s/api/_tablet/_download?token=******&file=%s", curlText(err), from, file)
		}
		return data, nil
	}
	listing, err := get(dir)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for name := range strings.FieldsSeq(string(listing)) {
		if files[name], err = get(dir + "/" + name); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (p *process) download(req *agent.DownloadRequest, result *agent.FinishTaskRequest) error {
	result.DownloadedTablets = []int64{}
	for _, pair := range req.Snapshots {
		local, err := p.snapshots.get(pair.LocalPath)
		if err != nil {
			return err
		}
		if err := p.faults.pass(p.ctx, agent.Download, local.scope); err != nil {
			return err
		}
		files, err := p.fetchSnapshot(pair.RemoteAddress, pair.RemotePath, pair.RemoteToken)
		if err != nil {
			return err
		}
		if _, err := p.snapshots.update(pair.LocalPath, func(s *snapshot) { s.files = files }); err != nil {
			return err
		}
		result.DownloadedTablets = append(result.DownloadedTablets, pair.LocalTabletID)
	}
	return nil
}

func imageOf(files map[string][]byte) (*tablet.Image, error) {
	image := new(tablet.Image)
	if err := unmarshal(files[dataFile], image); err != nil {
		return nil, fmt.Errorf("the snapshot is not that of a sandbox backend: %w", err)
	}
	return image, nil
}

func (p *process) move(req *agent.MoveRequest) error {
	t, err := p.tablets.get(req.TabletID)
	if err != nil {
		return err
	}
	if err := p.faults.pass(p.ctx, agent.Move, t.Scope()); err != nil {
		return err
	}
	snap, err := p.snapshots.get(req.Source)
	if err != nil || snap.moved {
		return err
	}
	image, err := imageOf(snap.files)
	if err != nil {
		return err
	}
	t.Restore(image)
	_, err = p.snapshots.update(req.Source, func(s *snapshot) { s.moved = true })
	return err
}

// clone makes a new replica, or repairs one that lacks versions.
func (p *process) clone(req *agent.CloneRequest, result *agent.FinishTaskRequest) error {
	failed := []error{errors.New("no source replica could be copied")}
	for _, source := range req.Sources {
		image, err := p.fetchReplica(source, req)
		if err != nil {
			failed = append(failed, err)
			continue
		}
		t, err := p.tablets.get(req.TabletID)
		if err != nil {
			t = tablet.New(&agent.CreateTabletRequest{
				TabletID: req.TabletID, TableID: req.TableID, PartitionID: req.PartitionID, Medium: req.Medium,
				Schema: agent.TabletSchema{SchemaHash: req.SchemaHash},
			})
		}
		t.CatchUp(image)
		t.Update(func(m *tablet.Meta) { m.ReplicaID = cmp.Or(req.ReplicaID, m.ReplicaID) })
		result.Tablets = p.describe(p.tablets.add(t))
		p.reportVersion.Add(1)
		return nil
	}
	return errors.Join(failed...)
}

func (p *process) fetchReplica(source wire.Backend, req *agent.CloneRequest) (*tablet.Image, error) {
	addr := wire.Address{Host: source.Host, Port: source.BePort}
	made, err := call[agent.AgentResult](p.ctx, p.agentRPC, addr, "make_snapshot",
		&agent.SnapshotRequest{TabletID: req.TabletID, SchemaHash: req.SchemaHash, CopyBinlog: true})
	if err != nil {
		return nil, err
	}
	if err := errorOf(made.Status); err != nil {
		return nil, err
	}
	dir := fmt.Sprintf("%s/%d/%d", made.SnapshotPath, req.TabletID, req.SchemaHash)
	files, err := p.fetchSnapshot(wire.Address{Host: source.Host, Port: source.HTTPPort}, dir, p.master.Load().Token)
	if _, err := call[agent.AgentResult](p.ctx, p.agentRPC, addr, "release_snapshot", &made.SnapshotPath); err != nil {
		p.log.Warn("a clone's snapshot is left to expire", "error", err)
	}
	if err != nil {
		return nil, err
	}
	image, err := imageOf(files)
	if err == nil && image.Version < req.Version {
		return nil, fmt.Errorf("the replica on %s lacks version %d", source.Host, req.Version)
	}
	return image, err
}

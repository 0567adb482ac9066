package tablet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Image is a tablet as it was at one version.
type Image struct {
	Meta    Meta              `thrift:"1"`
	Version int64             `thrift:"2"`
	Rowsets []*published      `thrift:"3"`
	Binlog  map[int64]*Rowset `thrift:"4"`
}

// Freeze returns the tablet's image at a version, or at the newest if that is zero.
func (t *Tablet) Freeze(version int64, withBinlog bool) (*Image, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	version = cmp.Or(version, t.version)
	if version > t.version || version < 0 {
		return nil, fmt.Errorf("tablet %d lacks version %d: it has all up to %d", t.ID, version, t.version)
	}
	image := &Image{Meta: t.meta, Version: version}
	for _, p := range t.upTo(version) {
		frozen := &published{Version: p.Version, Rowset: p.Rowset, DeletedAt: slices.Clone(p.DeletedAt)}
		for i, deletedAt := range frozen.DeletedAt {
			if deletedAt > version {
				frozen.DeletedAt[i] = 0
			}
		}
		image.Rowsets = append(image.Rowsets, frozen)
	}
	if withBinlog {
		image.Binlog = maps.Clone(t.binlog)
		maps.DeleteFunc(image.Binlog, func(v int64, _ *Rowset) bool { return v > version })
	}
	return image, nil
}

// Restore replaces the tablet's whole content, even with that of a lower version. It takes
// over the image.
func (t *Tablet) Restore(image *Image) {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.ahead)
	clear(t.binlog)
	t.load(image)
}

// CatchUp takes over the image of another replica, if that is further on.
func (t *Tablet) CatchUp(image *Image) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if image.Version >= t.version {
		t.load(image)
	}
}

func (t *Tablet) load(image *Image) {
	t.reset(image.Version)
	m := image.Meta
	t.meta.Model, t.meta.MergeOnWrite, t.meta.KeepsBinlog, t.meta.Columns = m.Model, m.MergeOnWrite, m.KeepsBinlog, m.Columns
	for _, p := range image.Rowsets {
		t.append(p)
		t.indexKeys(p)
	}
	maps.Copy(t.binlog, image.Binlog)
	t.advance()
}

package doris

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
)

// Versions is how many rowsets a replica has that compaction has not merged, and the number
// beyond which its BE refuses loads. It never refuses an ingest.
type Versions struct{ Count, Limit int64 }

// Versions asks a BE about its replica of a tablet. The FE would tell only an administrator,
// and what it knows is up to a minute old.
func (c *Cluster) Versions(ctx context.Context, b Backend, tablet int64) (Versions, error) {
	ctx, cancel := bound(ctx, probeTimeout)
	defer cancel()
	hop, op := c.hop("BE", b.HTTP.String()), fmt.Sprintf("versions of tablet %d", tablet)
	var answer struct {
		Rowsets []string
		Policy  string `json:"cumulative policy type"`
		Msg     string
	}
	if err := backendJSON(ctx, b, fmt.Sprintf("/api/compaction/show?tablet_id=%d", tablet), &answer); err != nil {
		return Versions{}, transportError(hop, op, err, false)
	} else if len(answer.Rowsets) == 0 {
		return Versions{}, refusal(hop, op, cmp.Or(answer.Msg, "the answer lists no rowsets"))
	}
	text, err := backendSetting(ctx, b, "max_tablet_version_num")
	if err != nil {
		return Versions{}, transportError(hop, op, err, false)
	}
	v := Versions{Count: int64(len(answer.Rowsets))}
	if v.Limit, err = strconv.ParseInt(text, 10, 64); err != nil || v.Limit < 1 {
		return Versions{}, refusal(hop, op, fmt.Sprintf("max_tablet_version_num is %q", text))
	}
	if answer.Policy == "time_series" {
		text, _ = backendSetting(ctx, b, "time_series_max_tablet_version_num") // older BEs have one limit for all
		own, _ := strconv.ParseInt(text, 10, 64)
		v.Limit = max(v.Limit, own)
	}
	return v, nil
}

package doris

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/dorisync/dorisync/internal/doris/wire"
)

// BackendBinlogFeature reports whether a BE runs with enable_feature_binlog.
func (c *Cluster) BackendBinlogFeature(ctx context.Context, b Backend) (bool, error) {
	ctx, cancel := bound(ctx, probeTimeout)
	defer cancel()
	enabled, err := backendSetting(ctx, b, "enable_feature_binlog")
	if err != nil {
		return false, transportError(c.hop("BE", b.HTTP.String()), "HTTP port", err, false)
	}
	return enabled == "true", nil
}

// ReachBackend makes sure that a BE's Thrift port answers.
func (c *Cluster) ReachBackend(ctx context.Context, b Backend) error {
	ctx, cancel := bound(ctx, probeTimeout)
	defer cancel()
	_, err := wire.Call[wire.QueryIngestBinlogResult](ctx, c.backends, b.RPC.String(), "query_ingest_binlog", &wire.QueryIngestBinlogRequest{})
	if _, answered := errors.AsType[*wire.Exception](err); err != nil && !answered {
		return transportError(c.hop("BE", b.RPC.String()), "Thrift port", err, false)
	}
	return nil
}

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

func backendSetting(ctx context.Context, b Backend, key string) (string, error) {
	settings, err := backendConfig(ctx, b, "?conf_item="+key)
	for _, s := range settings {
		if len(s) > 2 && s[0] == key {
			return s[2], nil
		}
	}
	return "", cmp.Or(err, fmt.Errorf("it has no setting %s", key))
}

// backendConfig returns the name, the type and the value of each setting.
func backendConfig(ctx context.Context, b Backend, query string) (settings [][]string, _ error) {
	err := backendJSON(ctx, b, "/api/show_config"+query, &settings)
	return settings, err
}

var directHTTP = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// backendJSON reads a page that a BE shows without a login.
func backendJSON(ctx context.Context, b Backend, path string, answer any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://%s%s", b.HTTP, path), http.NoBody)
	if err != nil {
		return err
	}
	res, err := directHTTP.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return errors.New(res.Status)
	}
	return json.NewDecoder(io.LimitReader(res.Body, 32<<20)).Decode(answer) // a full tablet lists some 100 bytes a rowset
}

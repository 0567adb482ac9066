package doris

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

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

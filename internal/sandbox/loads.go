package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/be"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// ForgetLoads makes the master forget a database's finished transactions and their labels,
// as it does by itself after 12 hours or 2,000 loads. It keeps those that are not visible yet.
func (c *Cluster) ForgetLoads(ctx context.Context, database string) error {
	_, err := c.query(ctx, "CLEAN LABEL FROM "+compare.Quote(database))
	return err
}

// ExpireLoads aborts a database's precommitted loads, as the master does by itself after an
// hour, and returns how many there were.
func (c *Cluster) ExpireLoads(ctx context.Context, database string) (n int, err error) {
	txns, err := c.query(ctx, "SHOW TRANSACTION FROM "+compare.Quote(database)+" WHERE label LIKE '%'")
	if err != nil {
		return 0, err
	}
	for _, txn := range txns {
		if txn.Get("TransactionStatus") != "PRECOMMITTED" {
			continue
		}
		aborted, err := c.abortLoad(ctx, database, txn.Get("TransactionId"))
		if err != nil {
			return n, err
		} else if aborted {
			n++
		}
	}
	return n, nil
}

// abortLoad reports false if another was faster to end the load.
func (c *Cluster) abortLoad(ctx context.Context, database, id string) (bool, error) {
	backends := c.Backends()
	i := slices.IndexFunc(backends, (*be.Backend).Running)
	if i < 0 {
		return false, errors.New("no backend is running")
	}
	target := "http://" + backends[i].HTTPAddr() + "/api/" + url.PathEscape(database) + "/_stream_load_2pc"
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, target, http.NoBody)
	if err != nil {
		return false, err
	}
	req.SetBasicAuth("root", "")
	req.Header.Set("txn_id", id)
	req.Header.Set("txn_operation", "abort")
	res, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return false, err
	}
	defer res.Body.Close()
	var reply struct{ Status, Msg string }
	if err := json.NewDecoder(res.Body).Decode(&reply); err != nil {
		return false, err
	}
	if reply.Status != "Success" && !strings.Contains(reply.Msg, "is already") {
		return false, fmt.Errorf("abort load %s: %s", id, reply.Msg)
	}
	return reply.Status == "Success", nil
}

package doris

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
)

// CommitLoad commits a precommitted load, and does not wait for it to become visible.
// It returns nil also if the load was committed before, ErrAborted if it never will be,
// and ErrNoTransaction if Doris has forgotten which.
func (c *Cluster) CommitLoad(ctx context.Context, database string, id int64) error {
	err := c.secondPhase(ctx, database, id, "commit")
	if errors.Is(err, errCommitted) {
		return nil
	}
	if !errors.Is(err, errOvertaken) {
		return err
	}
	// If it is still open it can never be committed, and an abort tells whether it is.
	switch outcome := c.secondPhase(ctx, database, id, "abort"); {
	case errors.Is(outcome, errCommitted):
		return nil
	case outcome == nil || errors.Is(outcome, ErrAborted):
		return fmt.Errorf("%w: %s", ErrAborted, err.Error())
	default:
		return outcome
	}
}

// AbortLoad aborts a running or precommitted load. It returns nil if the load is no longer
// open, even if that is because it was committed.
func (c *Cluster) AbortLoad(ctx context.Context, database string, id int64) error {
	err := c.secondPhase(ctx, database, id, "abort")
	if errors.Is(err, errCommitted) || errors.Is(err, ErrAborted) || errors.Is(err, ErrNoTransaction) || errors.Is(err, ErrNoDatabase) {
		return nil
	}
	return err
}

func (c *Cluster) secondPhase(ctx context.Context, database string, id int64, operation string) error {
	r := request{
		op: fmt.Sprintf("%s of load %d", operation, id), method: http.MethodPut, path: apiPath(database, "_stream_load_2pc"),
		header: map[string]string{"txn_id": strconv.FormatInt(id, 10), "txn_operation": operation},
	}
	be, err := c.backendFor(ctx, r, r.header)
	if err != nil {
		return err
	}
	ctx, cancel := bound(ctx, 2*callTimeout)
	defer cancel()
	var answer struct{ Status, Msg string }
	if err := c.ask(ctx, be, r, &answer); err != nil || answer.Status == "Success" {
		return err
	}
	hop := c.hop(be.node, be.addr)
	// The reason for an abort can quote any other error.
	state, _, _ := strings.Cut(strings.ToLower(answer.Msg), "abort reason")
	e := refusal(hop, r.op, answer.Msg)
	switch {
	case strings.Contains(state, "already aborted"):
		e.kinds = []error{ErrAborted}
	case containsAny(state, []string{"already committed", "already visible"}):
		e.kinds = []error{errCommitted}
	case containsAny(state, []string{"table not found", "check schema compatibility failed"}):
		e.kinds = []error{errOvertaken}
	case !errors.Is(e, ErrNoTransaction):
		return loadRefusal(hop, r.op, answer.Msg)
	}
	return e
}

// AwaitLoad waits until the load with a label is visible or forgotten. It returns ErrAborted
// if that was aborted, and an error that is Passing if it takes more than a minute.
func (c *Cluster) AwaitLoad(ctx context.Context, database, label string) error {
	r := request{
		op: "state of load " + label, method: http.MethodGet,
		path: apiPath(database, "get_load_state") + "?label=" + url.QueryEscape(label),
	}
	deadline := time.Now().Add(time.Minute)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		fe, answer, err := c.askFrontend(ctx, r)
		if err != nil {
			return err
		}
		hop := c.hop(fe.node, fe.addr)
		switch state, _ := answer.Data.(string); {
		case answer.Code != 0 || state == "":
			return loadRefusal(hop, r.op, answer.text())
		case TxnState(state) == TxnVisible || TxnState(state) == TxnUnknown:
			return nil
		case TxnState(state) == TxnAborted:
			return refusal(hop, r.op, "it was aborted").also(ErrAborted)
		case time.Now().After(deadline):
			return refusal(hop, r.op, "it is still "+state).also(ErrTemporary)
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// OpenLoads returns, by id, the labels of the running and precommitted loads whose labels start with prefix.
func (c *Cluster) OpenLoads(ctx context.Context, database, prefix string) (map[int64]string, error) {
	open, err := c.txnsIn(ctx, database, prefix, TxnPrepare, TxnPrecommitted)
	if errors.Is(err, ErrNoDatabase) {
		err = nil
	}
	return open, err
}

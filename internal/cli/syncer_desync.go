package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/clock"
)

func desyncScriptCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{Use: "desync-job", Short: "What desync.sh runs", Hidden: true, Args: cobra.NoArgs}
	cmd.Flags().StringVar(&name, "job", "", "the job's `NAME`")
	c := newClient(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if name == "" {
			return errors.New("the job's name is empty: give it with -j")
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), c.timeout)
		defer cancel()
		for _, route := range []string{"pause", "desync"} {
			if err := c.insist(ctx, route, name, cmd.ErrOrStderr()); err != nil {
				return fmt.Errorf("%s %s: %w", route, printable(name), err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s %s: success\n", route, printable(name))
		}
		return nil
	}
	return cmd
}

// insist calls one of ccr-syncer's routes that can be repeated, until a daemon answers.
func (c *client) insist(ctx context.Context, route, name string, notes io.Writer) error {
	const pause = 3 * time.Second
	base, err := parseServer(c.server)
	if err != nil || base.Hostname() == "" {
		return errors.New("give the daemon's host with -h, and its port with -p")
	}
	body, _ := json.Marshal(map[string]string{"name": name}) // cannot fail
	for {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, base.JoinPath(route).String(), bytes.NewReader(body))
		if err != nil {
			return err
		}
		res, err := c.do(req)
		if err == nil {
			defer res.Body.Close()
			return readOutcome(res)
		} else if errors.As(err, new(settingError)) {
			return err
		}
		fmt.Fprintf(notes, "%v; trying again in %s\n", err, pause)
		if clock.Sleep(ctx, pause) != nil {
			return err
		}
	}
}

func readOutcome(res *http.Response) error {
	var outcome struct {
		Success bool   `json:"success"`
		Error   string `json:"error_msg"`
	}
	switch err := json.NewDecoder(res.Body).Decode(&outcome); {
	case err == nil && outcome.Success:
		return nil
	case err == nil && outcome.Error != "":
		return errors.New(outcome.Error)
	}
	return fmt.Errorf("the answer (%s) is not a syncer's; -p is the daemon's HTTP port", res.Status)
}

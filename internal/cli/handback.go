package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/ccr"
	"github.com/dorisync/dorisync/internal/legacy"
	"github.com/dorisync/dorisync/internal/recycler"
	"github.com/dorisync/dorisync/internal/store"
)

// handback holds the command's settings.
type handback struct {
	from, to   string
	recopy     bool
	protection protection
}

func handbackCommand() *cobra.Command {
	var h handback
	cmd := &cobra.Command{
		Use:   "handback [JOB...]",
		Short: "Give the jobs back to ccr-syncer, which goes on from where they stand",
		Long: "Stop the jobs, or the named ones, and move them to ccr-syncer's store. A job that ccr-syncer cannot carry on\n" +
			"is named, and stays as it is. Stop the daemon first, and start ccr-syncer afterwards. It is safe to repeat.",
		Example: "  dorisync handback --store db/ccr.db\n" +
			"  dorisync handback --store mysql://root@10.0.0.5:3306/ccr\n" +
			"  dorisync handback --store 'postgres://root@10.0.0.5:5432/postgres?search_path=ccr'",
		Args: withoutStoreURL(cobra.ArbitraryArgs),
	}
	flags := cmd.Flags()
	location := storeFlag(flags)
	flags.StringVar(&h.to, "to", "", "`LOCATION` of ccr-syncer's store, if that is not the same file or database as --store")
	flags.BoolVar(&h.recopy, "recopy", false, "also hand back the jobs that ccr-syncer can go on with only from a full copy")
	h.protection.referenceFlags(flags)
	h.protection.storeKeys.flags(flags)
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, names []string) (err error) {
		if h.from, err = location(); err != nil {
			return err
		}
		outcomes, err := h.run(cmd.Context(), names, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		if err != nil {
			return err
		} else if *asJSON {
			return errors.Join(printOutcomesAsJSON(cmd.OutOrStdout(), outcomes), notHandedBack(outcomes))
		}
		printOutcomes(cmd.OutOrStdout(), outcomes)
		return notHandedBack(outcomes)
	}
	return cmd
}

func (h *handback) run(ctx context.Context, names []string, log *slog.Logger) (_ []legacy.Outcome, err error) {
	keys, err := h.protection.storeKeys.load()
	if err = errors.Join(err, h.protection.allowReferences()); err != nil {
		return nil, err
	}
	probe, err := store.Connect(ctx, h.from, false) // Open would make a store of a mistyped name
	if err != nil {
		return nil, err
	}
	used, err := probe.Has(ctx, "dorisync_jobs")
	if err = errors.Join(err, probe.Close()); !used {
		return nil, cmp.Or(err, fmt.Errorf("store %s: dorisync has never used it; give --store the daemon's store", probe))
	}
	st, err := store.Open(ctx, h.from, keys...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, st.Close()) }()
	old, err := store.Connect(ctx, cmp.Or(h.to, h.from), true)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, old.Close()) }()
	engine := ccr.NewEngine(st, recycler.DefaultPolicy.Lease, log)
	engine.Secrets = h.protection.secrets
	return legacy.Handback{From: st, Engine: engine, To: old, Recopy: h.recopy, Elsewhere: h.to != "", Log: log}.Run(ctx, names...)
}

func printOutcomes(out io.Writer, outcomes []legacy.Outcome) {
	if len(outcomes) == 0 {
		fmt.Fprintln(out, "dorisync has no jobs to hand back")
	}
	for _, o := range outcomes {
		if o.Err != nil {
			fmt.Fprintf(out, "%s: NOT handed back: %v\n", o.Job, o.Err)
			continue
		}
		fmt.Fprintf(out, "%s: %s\n", o.Job, o.Done)
		for _, note := range o.Notes {
			fmt.Fprintf(out, "  %s\n", note)
		}
	}
}

// notHandedBack is the command's error if a job stays with dorisync.
func notHandedBack(outcomes []legacy.Outcome) error {
	failed := 0
	for _, o := range outcomes {
		if o.Err != nil {
			failed++
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d jobs were not handed back", failed, len(outcomes))
	}
	return nil
}

func printOutcomesAsJSON(out io.Writer, outcomes []legacy.Outcome) error {
	type outcome struct {
		Name  string   `json:"name"`
		Done  string   `json:"done,omitempty"`
		Error string   `json:"error,omitempty"`
		Notes []string `json:"notes,omitempty"`
	}
	jobs := make([]outcome, len(outcomes))
	for i, o := range outcomes {
		if jobs[i] = (outcome{Name: o.Job, Done: o.Done, Notes: o.Notes}); o.Err != nil {
			jobs[i].Error = o.Err.Error()
		}
	}
	return printJSON(out, map[string]any{"jobs": jobs})
}

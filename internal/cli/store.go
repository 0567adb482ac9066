package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dorisync/dorisync/internal/secret"
	"github.com/dorisync/dorisync/internal/store"
)

const storeVariable = "DORISYNC_STORE"

// storeFlag adds --store, and returns the function that reads it. The environment is not
// the flag's default, since help would print its password.
func storeFlag(flags *pflag.FlagSet) func() (string, error) {
	location := flags.String("store", "dorisync.db", "`PATH` of a SQLite file, or a mysql:// or postgres:// URL; or set "+storeVariable)
	return func() (string, error) {
		if !flags.Changed("store") {
			return cmp.Or(os.Getenv(storeVariable), *location), nil
		} else if *location == "" {
			return "", errors.New("--store is empty: give the path of a SQLite file, which need not exist, or a mysql:// or postgres:// URL")
		}
		return *location, nil
	}
}

func storeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "store",
		Short: "Back the store up, or move it to another kind of database",
		Args:  withoutStoreURL(cobra.NoArgs),
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		Example: "  dorisync store export jobs.jsonl --store dorisync.db\n" +
			"  dorisync store import jobs.jsonl --store postgres://dorisync@db.example.com/dorisync",
	}
	location := storeFlag(cmd.PersistentFlags())
	asJSON := cmd.PersistentFlags().Bool("json", false, "print the count of jobs as JSON, unless the export goes to standard output")
	var sealing storeKeys
	sealing.flags(cmd.PersistentFlags())
	transfer := func(done string, run func(cmd *cobra.Command, location, file string, keys secret.Keys) (int, error)) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, args []string) error {
			location, err := location()
			if err != nil {
				return err
			}
			keys, err := sealing.load()
			if err != nil {
				return err
			}
			jobs, err := run(cmd, location, args[0], keys)
			if err == nil && *asJSON && (args[0] != "-" || cmd.Name() != "export") {
				return printJSON(cmd.OutOrStdout(), map[string]int{done: jobs})
			} else if err == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "Jobs %s: %d\n", done, jobs)
			}
			return err
		}
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "export FILE",
		Short:   "Write the jobs, their state and the ledger to a new file, or to standard output for -",
		Long:    "Write the store as of one moment; daemons may be running. The file holds the clusters' passwords, sealed if there is a key, and is for its owner alone.",
		Args:    withoutStoreURL(cobra.ExactArgs(1)),
		Example: "  dorisync store export jobs.jsonl --store dorisync.db",
		RunE:    transfer("exported", exportStore),
	}, &cobra.Command{
		Use:     "import FILE",
		Short:   "Fill an empty store from an export, or from standard input for -",
		Long:    "Fill an empty store, all or nothing. Stop the daemons of the old store first: two stores cannot fence each other's jobs.",
		Args:    withoutStoreURL(cobra.ExactArgs(1)),
		Example: "  dorisync store import jobs.jsonl --store postgres://dorisync@db.example.com/dorisync",
		RunE:    transfer("imported", importStore),
	})
	return cmd
}

func exportStore(cmd *cobra.Command, location, path string, keys secret.Keys) (int, error) {
	if path == "-" {
		return store.Export(cmd.Context(), location, cmd.OutOrStdout(), keys...)
	}
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return 0, cmp.Or(err, fmt.Errorf("%s exists; remove it, or name a new file", path))
	}
	return exportWhole(cmd.Context(), location, path, keys)
}

// exportWhole gives the file its name only once it is complete.
func exportWhole(ctx context.Context, location, path string, keys secret.Keys) (int, error) {
	file, err := os.CreateTemp(filepath.Dir(path), ".dorisync-export-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	jobs, err := store.Export(ctx, location, file, keys...)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return 0, err
	}
	return jobs, os.Rename(file.Name(), path)
}

func importStore(cmd *cobra.Command, location, path string, keys secret.Keys) (int, error) {
	if path == "-" {
		return store.Import(cmd.Context(), location, cmd.InOrStdin(), keys...)
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return store.Import(cmd.Context(), location, file, keys...)
}

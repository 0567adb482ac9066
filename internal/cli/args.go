package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
)

func withoutJobURL(check cobra.PositionalArgs) cobra.PositionalArgs {
	return withoutURL("a URL goes after its flag: --from, --to or --server", check)
}

func withoutStoreURL(check cobra.PositionalArgs) cobra.PositionalArgs {
	return withoutURL("a store's URL goes after --store", check)
}

// withoutURL refuses a URL whose flag was forgotten, before its password can get into an error or a job's name.
func withoutURL(refusal string, check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if strings.Contains(strings.Join(args, " "), "://") {
			return errors.New(refusal)
		}
		return check(cmd, args)
	}
}

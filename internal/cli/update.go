package cli

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
)

func updateCommand() *cobra.Command {
	c := newJobCommand(&cobra.Command{
		Use:   "update JOB",
		Short: "Change a job's tables, options or credentials",
		Long: "Change a job while it runs. A table that it newly selects is copied while the others stream. A job from Doris\n" +
			"sets aside the target's tables that it no longer selects (see 'dorisync recycle'), so it asks first.\n\n" +
			"What is not given stays as it is. A list takes the place of the old one, and an empty value removes a setting:\n" +
			"--exclude '', --property KEY=, --exclude-column TABLE. and so on. --from moves a job to the server that has taken\n" +
			"over from its MySQL or PostgreSQL source, and needs the password again.",
		Example: "  dorisync update shop --add-table invoices\n" +
			"  dorisync update shop --table-on-unfit legacy=null\n" +
			"  " + passwordVariable("source") + "=... dorisync update shop --new-source-password",
	}, 1, 1)
	settings := addSettings(c.Flags(), updates)
	c.completeTables("remove-table")
	newPassword := map[string]*bool{}
	for _, side := range []string{"source", "target"} {
		newPassword[side] = c.Flags().Bool("new-"+side+"-password", false, "take the "+side+"'s password from "+passwordVariable(side))
	}
	confirm := confirmation(c.Command)
	c.RunE = func(_ *cobra.Command, args []string) error {
		request, err := settings.request()
		if err != nil {
			return err
		}
		for side, wanted := range newPassword {
			if *wanted && !request.takePassword(side) {
				return fmt.Errorf("--new-%s-password: %s is not set", side, passwordVariable(side))
			}
		}
		if len(request) == 0 {
			return fmt.Errorf("say what to change, for example:\n%s", c.Example)
		}
		if loses, err := mayLoseTables(c, args[0], request); err != nil {
			return err
		} else if loses {
			if err := confirm("Set aside the target's tables that the job no longer selects? The recycler deletes them in time."); err != nil {
				return err
			}
		}
		return ask(c, http.MethodPatch, jobPath(args[0]), request, say("Updated the job "+printable(args[0])+"."))
	}
	return c.Command
}

// mayLoseTables reports whether a change can take tables from the target, as only a job from Doris does.
func mayLoseTables(c *jobCommand, name string, change request) (bool, error) {
	if change["include"] == nil && change["exclude"] == nil && change["remove_tables"] == nil {
		return false, nil
	}
	var settings struct{ From string }
	err := c.client.call(c.Context(), jobPath(name, "settings"), nil, &settings)
	return strings.HasPrefix(settings.From, "doris://"), err
}

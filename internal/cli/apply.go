package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/api"
	"github.com/dorisync/dorisync/internal/job"
)

// An applier makes the daemon's jobs those of some files.
type applier struct {
	*jobCommand
	files         []string
	dryRun, prune bool
	confirm       func(question string) error
	declared      map[string]api.Declaration
}

// applied is what apply prints as JSON: what it would change, or what it has changed.
type applied struct {
	DryRun  bool         `json:"dry_run"`
	Changes []job.Change `json:"changes"`
}

func applyCommand() *cobra.Command {
	a := &applier{declared: map[string]api.Declaration{}, jobCommand: newJobCommand(&cobra.Command{
		Use:   "apply -f FILE",
		Short: "Create and change jobs as a YAML or JSON file declares them",
		Long: "Show how the daemon's jobs differ from a file's, and then make them the same. It is safe to repeat.\n\n" +
			"  jobs:\n    - name: shop\n      from: mysql://repl@db1/shop\n      to: doris://loader@fe1/shop\n" +
			"      source: {password_from: 'env:SHOP_PASSWORD'}\n      exclude: ['tmp_*']\n\n" +
			"A job's keys are the flags of 'dorisync create', with underscores. One that is left out gets its default, but a job\n" +
			"keeps its passwords, its TLS settings and its stop_at. Jobs that the file lacks stay, unless --prune is given.",
		Example: "  dorisync apply -f jobs.yaml --dry-run\n  dorisync apply -f shop.yaml -f crm.yaml --prune --yes",
	}, 0, 0)}
	flags := a.Flags()
	flags.StringArrayVarP(&a.files, "file", "f", nil, "a job `FILE`, or - for standard input; repeatable")
	flags.BoolVar(&a.dryRun, "dry-run", false, "show what would change, and change nothing")
	flags.BoolVar(&a.prune, "prune", false, "also delete the jobs that no file declares, but for one that reverses a declared job; their tables stay")
	a.confirm = confirmation(a.Command)
	a.RunE = func(*cobra.Command, []string) error { return a.run() }
	return a.Command
}

func (a *applier) run() error {
	names, err := a.read()
	if err != nil {
		return err
	}
	plan, err := a.plan(names)
	if err != nil {
		return fmt.Errorf("nothing was done:\n%w", err)
	}
	if a.dryRun && a.asJSON {
		return printJSON(a.OutOrStdout(), applied{true, plan})
	}
	printPlan(a.prose(), plan)
	a.warnOfLostTables(plan)
	if a.dryRun {
		_, err := fmt.Fprintln(a.prose(), "This was a dry run: nothing was done.")
		return err
	}
	if slices.ContainsFunc(plan, func(c job.Change) bool { return c.Action == job.Updated || c.Action == job.Deleted }) {
		if err := a.confirm("Go ahead?"); err != nil {
			return err
		}
	}
	done, err := a.carryOut(plan)
	if a.asJSON {
		err = errors.Join(err, printJSON(a.OutOrStdout(), applied{false, done}))
	}
	return err
}

// read returns the names of the files' jobs, in their order.
func (a *applier) read() (names []string, _ error) {
	if len(a.files) == 0 {
		return nil, fmt.Errorf("name a file with -f, for example:\n%s", a.Example)
	}
	for _, path := range a.files {
		jobs, err := readJobFile(path, a.InOrStdin())
		if err != nil {
			return nil, err
		}
		for _, d := range jobs {
			if _, twice := a.declared[d.Name]; twice {
				return nil, fmt.Errorf("%s: the job %s is declared twice", path, printable(d.Name))
			} else if d.HoldsPassword {
				fmt.Fprintf(a.ErrOrStderr(), "Warning: the file holds a password of the job %s; password_from would keep it out.\n", printable(d.Name))
			}
			a.declared[d.Name], names = d, append(names, d.Name)
		}
	}
	return names, nil
}

func readJobFile(path string, in io.Reader) ([]api.Declaration, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	jobs, err := api.ReadJobFile(in)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return jobs, nil
}

// plan has the daemon rehearse every job, so that one fault stops them all, and all faults are told.
func (a *applier) plan(names []string) (plan []job.Change, faults error) {
	var list job.List
	if err := a.client.call(a.Context(), "jobs", nil, &list); err != nil {
		return nil, err
	}
	for _, name := range names {
		change, err := a.declare(name, true)
		plan, faults = append(plan, change), errors.Join(faults, err)
	}
	if a.prune {
		plan = append(plan, pruned(list.Jobs, names)...)
	}
	return plan, faults
}

// pruned spares the job that a cutover has made in a declared one's place: it feeds the only standby.
func pruned(jobs []job.Summary, declared []string) (deletions []job.Change) {
	successors, kept := map[string]string{}, map[string]bool{}
	for _, j := range jobs {
		successors[j.Name] = j.ReversedBy
	}
	for _, name := range declared {
		for ; name != "" && !kept[name]; name = successors[name] {
			kept[name] = true
		}
	}
	for _, j := range jobs {
		if !kept[j.Name] {
			deletions = append(deletions, job.Change{Name: j.Name, Action: job.Deleted})
		}
	}
	return deletions
}

// warnOfLostTables says what 'dorisync update' asks, since a changed pattern does not show it.
func (a *applier) warnOfLostTables(plan []job.Change) {
	selects := func(s job.SettingChange) bool { return s.Key == "include" || s.Key == "exclude" }
	for _, change := range plan {
		if change.Action == job.Updated && a.declared[change.Name].Kind == job.Doris && slices.ContainsFunc(change.Settings, selects) {
			fmt.Fprintf(a.prose(), "Warning: the job %s sets aside the target's tables that it no longer selects. The recycler deletes them in time.\n", printable(change.Name))
		}
	}
}

func (a *applier) declare(name string, dryRun bool) (change job.Change, err error) {
	if err = a.client.send(a.Context(), http.MethodPut, fmt.Sprint(jobPath(name), "?dry_run=", dryRun), a.declared[name].Body, &change); err != nil {
		err = fmt.Errorf("job %s: %w", printable(name), err)
	}
	return change, err
}

// carryOut goes on after a job that fails, but then deletes none.
func (a *applier) carryOut(plan []job.Change) (done []job.Change, failures error) {
	done = []job.Change{}
	for _, change := range plan {
		var err error
		switch {
		case change.Action == job.Unchanged:
		case change.Action != job.Deleted:
			change, err = a.declare(change.Name, false)
		case failures != nil:
			err = fmt.Errorf("job %s: not deleted, since another has failed", printable(change.Name))
		default:
			err = a.delete(change.Name)
		}
		if failures = errors.Join(failures, err); err == nil {
			done = append(done, change)
			a.report(change)
		}
	}
	return done, failures
}

func (a *applier) delete(name string) error {
	var deletion job.Deletion
	if err := a.client.send(a.Context(), http.MethodDelete, jobPath(name), nil, &deletion); err != nil {
		return fmt.Errorf("job %s: %w", printable(name), err)
	}
	warnOfLeftovers(a.prose(), deletion)
	return nil
}

func (a *applier) report(change job.Change) {
	var status job.Status
	if change.Action == job.Created && a.client.call(a.Context(), jobPath(change.Name), nil, &status) == nil {
		printCautions(a.prose(), status)
	}
	if verb := map[job.Action]string{job.Created: "Created", job.Updated: "Updated", job.Deleted: "Deleted"}[change.Action]; verb != "" {
		fmt.Fprintf(a.prose(), "%s the job %s.\n", verb, printable(change.Name))
	}
}

func printPlan(out io.Writer, plan []job.Change) {
	signs, counts := map[job.Action]string{job.Created: "+", job.Updated: "~", job.Deleted: "-"}, map[job.Action]int{}
	for _, change := range plan {
		if counts[change.Action]++; change.Action != job.Unchanged {
			fmt.Fprintf(out, "%s %s %s\n", signs[change.Action], change.Action, printable(change.Name))
		}
		for _, s := range change.Settings {
			value := printable(cmp.Or(s.New, "(none)"))
			if change.Action == job.Updated {
				value = printable(cmp.Or(s.Old, "(none)")) + " -> " + value
			}
			fmt.Fprintf(out, "    %s: %s\n", printable(s.Key), value)
		}
	}
	fmt.Fprintf(out, "%d to create, %d to update, %d to delete, %d unchanged.\n", counts[job.Created], counts[job.Updated], counts[job.Deleted], counts[job.Unchanged])
}

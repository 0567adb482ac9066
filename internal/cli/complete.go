package cli

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/job"
)

// completionPatience is how long a user's shell may wait for the daemon.
const completionPatience = 5 * time.Second

// flagWords are the flags that take one of a few words, on whatever command.
var flagWords = map[string][]string{
	"start": job.Start("").Words(), "on-unfit": job.UnfitPolicy("").Words(), "on-drop": job.DropPolicy("").Words(),
	"storage-medium": job.Medium("").Words(), "source-tls": job.TLSMode("").Words(), "target-tls": job.TLSMode("").Words(),
	"depth": {"catalog", "counts", "checksums", "keys"}, "verify-depth": {"catalog", "counts", "checksums", "keys"},
	"verify": {"checksums", "counts", "catalog", "none"},
}

// addCompletion adds cobra's command, with examples.
func addCompletion(root *cobra.Command) {
	examples := map[string]string{
		"bash":       "  source <(dorisync completion bash)",
		"zsh":        "  source <(dorisync completion zsh)",
		"fish":       "  dorisync completion fish | source",
		"powershell": "  dorisync completion powershell | Out-String | Invoke-Expression",
	}
	root.InitDefaultCompletionCmd()
	for shell, example := range examples {
		if cmd, _, err := root.Find([]string{"completion", shell}); err == nil {
			cmd.Example, cmd.Parent().Example = example, examples["bash"]
		}
	}
}

func completeWords(cmd *cobra.Command) {
	for flag, words := range flagWords {
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // if it has that flag
	}
}

// completeArgs goes by the words JOB and TABLE in the command's usage.
func (c *jobCommand) completeArgs(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	switch usage := strings.Fields(c.Use)[1:]; {
	case len(args) >= len(usage):
	case strings.Trim(usage[len(args)], "[]{}") == "JOB":
		var list job.List
		c.lookUp("jobs", &list)
		for _, j := range list.Jobs {
			names = append(names, j.Name)
		}
	case strings.Trim(usage[len(args)], "[]{}") == "TABLE":
		names = c.tablesOf(args[0])
	}
	return offer(names, "", typed)
}

// completeTables has a flag's list completed with the tables of the job that is named before it.
func (c *jobCommand) completeTables(flag string) { c.completeList(flag, c.tablesOf) }

func (c *jobCommand) completeList(flag string, choicesOf func(name string) []string) {
	_ = c.RegisterFlagCompletionFunc(flag, func(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) { // it has the flag
		if len(args) == 0 {
			return offer(nil, "", typed)
		}
		return offer(choicesOf(args[0]), typed[:strings.LastIndex(typed, ",")+1], typed)
	})
}

func (c *jobCommand) tablesOf(name string) (tables []string) {
	var status job.Status
	c.lookUp(jobPath(name), &status)
	for _, t := range status.Tables {
		tables = append(tables, t.Name)
	}
	return tables
}

func (c *jobCommand) lookUp(path string, reply any) {
	ctx, cancel := context.WithTimeout(c.Context(), completionPatience)
	defer cancel()
	_ = c.client.call(ctx, path, nil, reply) // then there is nothing to offer
}

// offer leaves out names that a shell would run or split: bash expands what it is offered.
func offer(names []string, before, typed string) ([]string, cobra.ShellCompDirective) {
	unsafe := func(r rune) bool { return unicode.IsControl(r) || strings.ContainsRune("$`<>(){}\\'\";&|", r) }
	for i := range names {
		names[i] = before + names[i]
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, typed) || strings.ContainsFunc(name, unsafe)
	}), cobra.ShellCompDirectiveNoFileComp
}

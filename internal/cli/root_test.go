package cli

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// shownCommands are those that --help leads to.
func shownCommands(parent *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{parent}
	for _, cmd := range parent.Commands() {
		if !cmd.Hidden {
			all = append(all, shownCommands(cmd)...)
		}
	}
	return all
}

var (
	exampleLine = regexp.MustCompile(`\bdorisync ((?:\\\n|[^\n&|)#])*)`)
	shellWord   = regexp.MustCompile(`'[^']*'|[^\s\\]+`)
)

func TestEveryHelpHasExamplesThatParse(t *testing.T) {
	for _, cmd := range shownCommands(rootCommand(io.Discard, io.Discard)) {
		if help := helpOf(strings.Fields(cmd.CommandPath())[1:]...); !strings.Contains(help, "Examples:\n") || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example of itself", cmd.CommandPath())
		}
		for _, example := range exampleLine.FindAllStringSubmatch(cmd.Example, -1) {
			if err := parseOnly(shellWord.FindAllString(example[1], -1)); err != nil {
				t.Errorf("%s: %v", example[0], err)
			}
		}
	}
}

func parseOnly(words []string) error {
	root := rootCommand(io.Discard, io.Discard)
	cmd, args, err := root.Find(words)
	if err != nil {
		return err
	} else if cmd.DisableFlagParsing {
		return newSyncer().parse(args)
	} else if err := cmd.ParseFlags(args); err != nil {
		return err
	} else if err := cmd.ValidateFlagGroups(); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}

func TestEachShellGetsItsScript(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		var out strings.Builder
		if status := Main([]string{"completion", shell}, &out, io.Discard); status != 0 || !strings.Contains(out.String(), cobra.ShellCompRequestCmd) {
			t.Errorf("%s: status %d, %.100s", shell, status, &out)
		}
	}
}

func TestEveryCommandThatEndsCanPrintJSON(t *testing.T) {
	daemons := []string{"serve", "demo", "sandbox", syncerVerb}
	for _, cmd := range shownCommands(rootCommand(io.Discard, io.Discard)) {
		if !cmd.HasSubCommands() && !slices.Contains(daemons, cmd.Name()) && cmd.Parent().Name() != "completion" && cmd.Flag("json") == nil {
			t.Errorf("%s has no --json", cmd.CommandPath())
		}
	}
}

func TestDocsReferenceListsEveryCommandAndVariable(t *testing.T) {
	reference := readText(t, "docs/reference.md")
	for _, cmd := range shownCommands(rootCommand(io.Discard, io.Discard)) {
		words := strings.TrimPrefix(cmd.CommandPath(), "dorisync ")
		if strings.HasPrefix(words, "completion ") {
			words = "completion SHELL"
		}
		if !cmd.HasSubCommands() && !regexp.MustCompile("(?m)^\\|[^|]*`"+words+"[ `]").MatchString(reference) {
			t.Errorf("the command %s is missing", words)
		}
		for _, variable := range regexp.MustCompile(`DORISYNC_\w+`).FindAllString(helpOf(strings.Fields(words)...), -1) {
			if !strings.Contains(reference, "`"+strings.TrimSuffix(variable, "_FILE")) {
				t.Errorf("the variable %s is missing", variable)
			}
		}
	}
}

package dashboard

import (
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

// Advice returns what to type about a job whose source has just been asked. Each command names
// the server, unless that is empty.
func Advice(s job.Status, server string) []Step {
	steps := lineOf(s, time.Now()).Steps
	for i := range steps {
		steps[i].Command = withServer(steps[i].Command, server)
	}
	return steps
}

// CommandOn spells a command about a job as Advice does.
func CommandOn(verb, name, server string) string {
	var l Line
	l.add("", verb, nil, name)
	return withServer(l.Steps[0].Command, server)
}

func withServer(command, server string) string {
	if server == "" {
		return command
	} else if words := strings.SplitN(command, " ", 3); strings.Contains(command, " -- ") { // after which nothing is a flag
		return strings.Join([]string{words[0], words[1], "--server", job.ShellWord(server), words[2]}, " ")
	}
	return command + " --server " + job.ShellWord(server)
}

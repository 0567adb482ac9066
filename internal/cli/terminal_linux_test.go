package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// openTerminal returns the user's end of a new pseudo-terminal, and the program's.
func openTerminal(t *testing.T) (user, program *os.File) {
	user, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip("no pseudo-terminal:", err)
	}
	t.Cleanup(func() { _ = user.Close() })
	number, err := unix.IoctlGetInt(int(user.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(user.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		program, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err == nil {
		err = stopEcho(int(program.Fd()))
	}
	if err != nil {
		t.Fatal(err)
	}
	return user, program
}

// stopEcho keeps what is typed out of what is shown. The kernel would put it there at any moment.
func stopEcho(terminal int) error {
	modes, err := unix.IoctlGetTermios(terminal, unix.TCGETS)
	if err != nil {
		return err
	}
	modes.Lflag &^= unix.ECHO
	return unix.IoctlSetTermios(terminal, unix.TCSETS, modes)
}

// atTerminal returns what a terminal is sent by a command, at which the user types something.
func (o operator) atTerminal(line, typed string) string {
	user, program := openTerminal(o.t)
	if _, err := user.WriteString(typed); err != nil {
		o.t.Fatal(err)
	}
	shown := make(chan []byte)
	go func() {
		text, _ := io.ReadAll(user) // it fails once the program's end is closed
		shown <- text
	}()
	root := rootCommand(program, program)
	root.SetArgs(append(strings.Fields(line), "--server", o.server))
	root.SetIn(program)
	fmt.Fprint(program, root.ExecuteContext(o.t.Context()))
	_ = program.Close()
	return string(<-shown)
}

func TestAUserAtATerminalIsAsked(t *testing.T) {
	o := newOperator(t)
	for _, c := range []struct{ line, typed, want string }{
		{"delete a", "n\n", "again. [y/N] nothing was done"},
		{"delete a", "y\n", "again. [y/N] no such job"},
		{"recycle run --no-wait", "\n", "back. [y/N] nothing was done"},
		{"recycle run", "", "Settled 0"},
	} {
		if got := o.atTerminal(c.line, c.typed); !strings.Contains(got, c.want) {
			t.Errorf("%s, %q: got %q", c.line, c.typed, got)
		}
	}
}

func TestATerminalShowsBarsInPlace(t *testing.T) {
	t.Setenv("TERM", "xterm")
	copied := func(rows int) string {
		return fmt.Sprintf(`"health":"copying","tables":[{"name":"t","state":"copying","copied_rows":%d,"estimated_rows":100}]`, rows)
	}
	for line, replies := range map[string][]string{
		"wait a":   {copied(10), copied(50), `"lag_seconds":0`},
		"verify a": {`"phase":"comparing"`, `"phase":"comparing","done":1,"total":10`, `"phase":"comparing","done":5,"total":10`, `"phase":"done","verdict":"equal"`},
	} {
		got := recite(t, func() {}, replies...).atTerminal(line+" --timeout 1m", "")
		bars, _, _ := strings.Cut(got, "\n")
		if !strings.Contains(bars, "[##------------------] 10%") || !strings.Contains(bars, "[##########----------] 50%, about ") || !strings.HasSuffix(got, "<nil>") {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

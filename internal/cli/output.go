package cli

import (
	"encoding/json"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-isatty"

	"github.com/dorisync/dorisync/internal/job"
)

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// prose is where sentences go, which is beside the JSON if there is to be any.
func (c *jobCommand) prose() io.Writer {
	if c.asJSON {
		return c.ErrOrStderr()
	}
	return c.OutOrStdout()
}

// canRedraw reports whether out is a terminal on which text can be written over.
func canRedraw(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && isatty.IsTerminal(file.Fd()) && os.Getenv("TERM") != "dumb"
}

// printable quotes a name that would break a table's lines, or talk to the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

func byteSize(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

// seconds shows a time that may be unknown. It rounds none down to zero, which means caught up.
func seconds(s *float64) string {
	if s == nil {
		return "-"
	}
	d := time.Duration(*s * float64(time.Second))
	if d >= 10*time.Second {
		return d.Round(time.Second).String()
	} else if *s > 0 {
		d = max(d.Round(time.Millisecond), time.Millisecond)
	}
	return d.String()
}

func words(state job.TableState) string { return strings.ReplaceAll(string(state), "_", " ") }

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

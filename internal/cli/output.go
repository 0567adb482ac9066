package cli

import (
	"encoding/json"
	"io"
	"os"

	"github.com/mattn/go-isatty"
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

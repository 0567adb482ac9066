package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dorisync/dorisync/internal/document"
)

const maxConfig = 1 << 20

var (
	lineEnd  = regexp.MustCompile(`\r\n|\r|\n`)
	flagName = regexp.MustCompile(`^[\w-]{1,60}$`)
)

// readConfig sets flags from ccr-syncer's config file. Quotes are part of a value, as they are
// there. No error quotes a line, which may hold a password.
func readConfig(path string, set *flag.FlagSet) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("-config_file: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxConfig+1))
	if err != nil {
		return fmt.Errorf("-config_file: %w", err)
	} else if len(text) > maxConfig {
		return fmt.Errorf("-config_file %s is larger than the limit of %d bytes", path, maxConfig)
	}
	for i, line := range lineEnd.Split(string(text), -1) {
		if err := setFromLine(set, strings.TrimSpace(line)); err != nil {
			return fmt.Errorf("%s, line %d: %w", path, i+1, err)
		}
	}
	return nil
}

func setFromLine(set *flag.FlagSet, line string) error {
	key, value, paired := strings.Cut(line, "=")
	key = strings.ToLower(strings.TrimSpace(key))
	value = withoutComment(key, strings.TrimSpace(value))
	switch {
	case strings.ContainsRune(line, 0):
		return errors.New("the file is not UTF-8; save it in that encoding")
	case line == "" || line[0] == '#' || key == "config_file":
		return nil
	case !paired || !flagName.MatchString(key):
		return errors.New("write key=value, or start a comment with #")
	case set.Lookup(key) == nil:
		return unknownKey(set, key)
	case key != "db_password" && !utf8.ValidString(value): // a password is any bytes
		return errors.New("the file is not UTF-8; save it in that encoding")
	}
	if err := set.Set(key, value); err != nil {
		return fmt.Errorf("%s=%s: %w; a value takes no quotes", key, value, err)
	}
	return nil
}

// withoutComment leaves a password whole. ccr-syncer knows no comment after a value, so it may
// have kept its jobs in a file with one in its name.
func withoutComment(key, value string) string {
	switch key {
	case "db_password":
		return value
	case "db_dir":
		if _, err := os.Stat(value); err == nil {
			return value
		}
	}
	return strings.TrimSpace(trailingComment.ReplaceAllString(" "+value, ""))
}

func unknownKey(set *flag.FlagSet, key string) error {
	var known []string
	set.VisitAll(func(f *flag.Flag) { known = append(known, f.Name) })
	if nearest := document.Nearest(key, known); nearest != "" {
		return fmt.Errorf("the key %s is unknown; did you mean %s?", key, nearest)
	}
	return fmt.Errorf("the key %s is unknown; '%s -help' lists the flags", key, syncerProgram)
}

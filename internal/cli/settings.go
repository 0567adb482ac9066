package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/dorisync/dorisync/internal/job"
)

// A request is a job's definition, or a change to it, as /api/v1 takes it. The daemon judges it.
type request map[string]any

// at returns the object at the end of a path of keys, which it makes if need be.
func (r request) at(path ...string) request {
	for _, key := range path {
		next, ok := r[key].(request)
		if !ok {
			next = request{}
			r[key] = next
		}
		r = next
	}
	return r
}

// A setting is a flag that fills in a part of a request.
type setting struct {
	flag string
	// key is the dotted path of that part. It is the flag's name, unless it is given.
	key   string
	form  form
	uses  use
	usage string
}

// use is a set of the commands that take settings.
type use int

const (
	creates use = 1 << iota
	updates
	demos
)

// A form is how a kind of flag is declared, and how it is written into a request.
type form struct {
	declare func(flags *pflag.FlagSet, name, usage string)
	write   func(flags *pflag.FlagSet, name string, into request, key string) error
}

func formOf[T any](declare func(*pflag.FlagSet, string, T, string) *T, get func(*pflag.FlagSet, string) (T, error), write func(T, request, string) error) form {
	return form{
		declare: func(flags *pflag.FlagSet, name, usage string) { declare(flags, name, *new(T), usage) },
		write: func(flags *pflag.FlagSet, name string, into request, key string) error {
			value, err := get(flags, name)
			if err != nil {
				return err
			}
			return write(value, into, key)
		},
	}
}

func asIs[T any](value T, into request, key string) error {
	into[key] = value
	return nil
}

var (
	asText   = formOf((*pflag.FlagSet).String, (*pflag.FlagSet).GetString, asIs)
	asNumber = formOf((*pflag.FlagSet).Int, (*pflag.FlagSet).GetInt, asIs)
	asSwitch = formOf((*pflag.FlagSet).Bool, (*pflag.FlagSet).GetBool, asIs)
	asList   = formOf((*pflag.FlagSet).StringSlice, (*pflag.FlagSet).GetStringSlice, asIs)
	asFile   = formOf((*pflag.FlagSet).String, (*pflag.FlagSet).GetString, func(path string, into request, key string) error {
		text, err := os.ReadFile(path)
		if into[key] = string(text); err == nil && !strings.Contains(string(text), "-----BEGIN ") {
			return fmt.Errorf("%s is not in PEM", path)
		}
		return err
	})

	asPairs = pairs("KEY=VALUE", func(name, value string, into request, key string) bool {
		into.at(key)[name] = nullIfEmpty(value)
		return true
	})
	asTablePairs = pairs("TABLE=VALUE", func(table, value string, into request, key string) bool {
		into.at(table)[key] = value
		return true
	})
	asTableProperties = pairs("TABLE.KEY=VALUE", func(name, value string, into request, key string) bool {
		table, property, ok := strings.Cut(name, ".")
		into.at(table, key)[property] = nullIfEmpty(value)
		return ok
	})
	asColumns = formOf((*pflag.FlagSet).StringSlice, (*pflag.FlagSet).GetStringSlice, writeColumns)
)

// pairs is the form of a flag that is repeated, since its values may hold commas.
func pairs(shape string, write func(name, value string, into request, key string) bool) form {
	return formOf((*pflag.FlagSet).StringArray, (*pflag.FlagSet).GetStringArray, func(pairs []string, into request, key string) error {
		for _, pair := range pairs {
			if name, value, ok := strings.Cut(pair, "="); !ok || !write(name, value, into, key) {
				return fmt.Errorf("write it as %s", shape)
			}
		}
		return nil
	})
}

func nullIfEmpty(value string) any {
	if value == "" {
		return nil
	}
	return value
}

// writeColumns takes "TABLE." for a table's empty list.
func writeColumns(names []string, tables request, key string) error {
	for _, name := range names {
		table, column, ok := strings.Cut(name, ".")
		if !ok {
			return fmt.Errorf("write %q as TABLE.COLUMN", name)
		}
		columns, _ := tables.at(table)[key].([]string)
		if column != "" {
			columns = append(columns, column)
		}
		tables.at(table)[key] = append([]string{}, columns...)
	}
	return nil
}

// settingFlags are the settings that one command takes.
type settingFlags struct {
	flags *pflag.FlagSet
	use   use
}

func addSettings(flags *pflag.FlagSet, use use) settingFlags {
	flags.SortFlags = false
	for _, s := range allSettings {
		if s.uses&use != 0 {
			s.form.declare(flags, s.flag, s.usage)
		}
	}
	return settingFlags{flags, use}
}

// request returns what the flags that were given say.
func (f settingFlags) request() (request, error) {
	r := request{}
	for _, s := range allSettings {
		if s.uses&f.use == 0 || !f.flags.Changed(s.flag) {
			continue
		}
		path := []string{strings.ReplaceAll(s.flag, "-", "_")}
		if s.key != "" {
			path = strings.Split(s.key, ".")
		}
		last := len(path) - 1
		if err := s.form.write(f.flags, s.flag, r.at(path[:last]...), path[last]); err != nil {
			return nil, fmt.Errorf("--%s: %w", s.flag, err)
		}
	}
	return r, errors.Join(r.completeURL("from", "source"), r.completeURL("to", "target"))
}

func passwordVariable(side string) string { return "DORISYNC_" + strings.ToUpper(side) + "_PASSWORD" }

// completeURL takes the password for a URL from the environment, unless one is given.
func (r request) completeURL(key, side string) error {
	text, ok := r[key].(string)
	if !ok {
		return nil
	}
	l, err := job.ParseURL(text)
	if err != nil {
		return fmt.Errorf("--%s: %w", key, err)
	}
	if login, _ := r[side].(request); l.Password == "" && login["password_from"] == nil {
		r.takePassword(side)
	}
	return nil
}

// takePassword reports whether the environment has a side's password.
func (r request) takePassword(side string) bool {
	password, ok := os.LookupEnv(passwordVariable(side))
	if ok && utf8.ValidString(password) {
		r.at(side)["password"] = password
	} else if ok {
		r.at(side)["password_base64"] = []byte(password)
	}
	return ok
}

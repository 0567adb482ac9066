package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/dorisync/dorisync/internal/secret"
)

// A secretSetting comes from a file or from the environment, and never from the command line,
// which every user of the machine can read.
type secretSetting struct {
	flag, variable string
	path           string
}

// add adds the flag that names the file. VARIABLE_FILE can name it too.
func (s *secretSetting) add(flags *pflag.FlagSet, flag, variable, holds string) {
	s.flag, s.variable = flag, variable
	flags.StringVar(&s.path, flag, "", "`FILE` with "+holds+"; or set "+variable)
}

func (s *secretSetting) file() string {
	if s.variable == "" {
		return ""
	}
	return cmp.Or(s.path, os.Getenv(s.variable+"_FILE"))
}

// read calls use with the secret, if there is one. An empty one is refused, since a slip in a
// start script must not turn the protection off.
func (s *secretSetting) read(use func(string) error) (err error) {
	from := s.variable
	text, set := os.LookupEnv(s.variable)
	if path := s.file(); path != "" {
		from = "--" + s.flag
		text, err = secret.ReadFile(path)
	} else if !set {
		return nil
	}
	switch {
	case err != nil:
	case len(secret.Fields(text)) == 0:
		return fmt.Errorf("%s is set, but empty; fill it, or unset it", from)
	default:
		err = use(text)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", from, err)
	}
	return nil
}

// storeKeys is the setting of every command that opens a store.
type storeKeys struct{ secretSetting }

func (k *storeKeys) flags(flags *pflag.FlagSet) {
	k.add(flags, "store-key-file", "DORISYNC_STORE_KEY", "the keys that seal the store's passwords, the newest first")
}

func (k *storeKeys) load() (keys secret.Keys, err error) {
	err = k.read(func(list string) (err error) {
		keys, err = secret.ParseKeys(list)
		return err
	})
	return keys, err
}

package cli

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/spf13/pflag"

	"github.com/dorisync/dorisync/internal/api"
	"github.com/dorisync/dorisync/internal/secret"
	"github.com/dorisync/dorisync/internal/store"
)

// protection holds the daemon's settings of docs/security.md.
type protection struct {
	certificate, certificateKey string
	adminTokens, readTokens     secretSetting
	storeKeys                   storeKeys
	storeTLS                    map[string]*string // by option of the store's URL

	// load completes these.
	guard   api.Guard
	secrets secret.Resolver
	keys    secret.Keys
	tls     *tls.Config
}

func (p *protection) flags(flags *pflag.FlagSet) {
	flags.StringVar(&p.certificate, "tls-cert", "", "serve HTTPS, with the certificates in this PEM `FILE`")
	flags.StringVar(&p.certificateKey, "tls-key", "", "PEM `FILE` with the key of --tls-cert")
	p.adminTokens.add(flags, "admin-token-file", "DORISYNC_ADMIN_TOKEN", "the tokens that may call every route")
	p.readTokens.add(flags, "read-token-file", "DORISYNC_READ_TOKEN", "the tokens that may only read")
	flags.StringSliceVar(&p.guard.Hosts, "allow-host", nil, "host `NAMES` under which a browser may use a daemon without tokens")
	p.referenceFlags(flags)
	p.storeKeys.flags(flags)
	p.storeTLS = map[string]*string{
		"sslmode":     flags.String("store-sslmode", "", "TLS `MODE` for the store: require, verify-ca or verify-full"),
		"sslrootcert": flags.String("store-sslrootcert", "", "PEM `FILE` with the CA of the store's server"),
		"sslcert":     flags.String("store-sslcert", "", "PEM `FILE` with a client certificate for the store"),
		"sslkey":      flags.String("store-sslkey", "", "PEM `FILE` with the key of --store-sslcert"),
	}
}

func (p *protection) referenceFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&p.secrets.Variables, "allow-password-env", nil, "`PATTERNS` of the variables that a job's password_from may name")
	flags.StringSliceVar(&p.secrets.Paths, "allow-password-file", nil, "`PATHS` of the files and folders that a job's password_from may name")
}

// protect puts the settings into effect.
func (d *daemon) protect() error {
	stores := []*string{&d.store}
	switch {
	case d.replaces != nil:
		stores = append(stores, &d.replaces.store)
	case d.takesOver == d.store:
		stores = append(stores, &d.takesOver)
	case d.takesOver != "": // it holds passwords too
		d.protection.secrets.Own = append(d.protection.secrets.Own, d.takesOver, d.takesOver+"-wal")
	}
	err := d.protection.load(stores)
	d.fleet.Secrets = d.protection.secrets
	return err
}

// load reads what the settings name, and adds TLS to the locations of stores.
func (p *protection) load(stores []*string) (err error) {
	p.keys, err = p.storeKeys.load()
	if host, err := os.Hostname(); err == nil {
		p.guard.Hosts = append(p.guard.Hosts, host)
	}
	return errors.Join(err, p.grant(api.Admin, p.adminTokens), p.grant(api.Reader, p.readTokens),
		p.loadCertificate(), p.allowReferences(), p.secureStores(stores))
}

func (p *protection) grant(role api.Role, tokens secretSetting) error {
	return tokens.read(func(list string) error {
		for _, token := range secret.Fields(list) {
			if err := p.guard.Grant(role, token); err != nil {
				return err
			}
		}
		return nil
	})
}

// loadCertificate has each handshake read the files again, so a renewed certificate needs no
// restart. While they are being replaced and make no pair, the last pair serves.
func (p *protection) loadCertificate() error {
	if p.certificate == "" && p.certificateKey == "" {
		return nil
	} else if p.certificate == "" || p.certificateKey == "" {
		return errors.New("give both --tls-cert and --tls-key, or neither")
	}
	var last atomic.Pointer[tls.Certificate]
	read := func() error {
		pair, err := tls.LoadX509KeyPair(p.certificate, p.certificateKey)
		if err == nil {
			last.Store(&pair)
		}
		return err
	}
	if err := read(); err != nil {
		return fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	p.tls = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		_ = read()
		return last.Load(), nil
	}}
	return nil
}

func (p *protection) allowReferences() (err error) {
	for _, pattern := range p.secrets.Variables {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("--allow-password-env %q: give a name, or a pattern such as DORIS_PASSWORD_*", pattern)
		}
	}
	for i, allowed := range p.secrets.Paths {
		if allowed == "" { // which would mean the working folder
			return errors.New("--allow-password-file has an empty path; give a file or a folder")
		} else if p.secrets.Paths[i], err = filepath.Abs(allowed); err != nil {
			return err
		}
	}
	p.secrets.Own = append(p.secrets.Own, p.certificateKey, p.adminTokens.file(), p.readTokens.file(), p.storeKeys.file())
	return nil
}

func (p *protection) secureStores(locations []*string) (err error) {
	options := url.Values{}
	for name, value := range p.storeTLS {
		if *value != "" {
			options.Set(name, *value)
		}
	}
	if len(options) > 0 && !options.Has("sslmode") { // or PostgreSQL's driver would fall back to a plain connection
		options.Set("sslmode", "verify-full")
	}
	p.secrets.Own = slices.Concat(p.secrets.Own, options["sslkey"])
	for _, location := range locations {
		p.secrets.Own = append(p.secrets.Own, *location, *location+"-wal")
		if *location, err = store.WithOptions(*location, options); err != nil {
			return err
		}
	}
	return nil
}

// secure returns the listener to serve on, and warns of what the network can do with it.
func (p *protection) secure(l net.Listener, log *slog.Logger) net.Listener {
	switch address, _ := l.Addr().(*net.TCPAddr); {
	case address == nil || address.IP.IsLoopback():
	case !p.guard.HasTokens():
		log.Warn("the daemon has no tokens, so anyone who can reach its port can command it; set --admin-token-file")
	case p.tls == nil:
		log.Warn("tokens and passwords cross the network in the clear; set --tls-cert and --tls-key")
	}
	if p.tls != nil {
		return tls.NewListener(l, p.tls)
	}
	return l
}

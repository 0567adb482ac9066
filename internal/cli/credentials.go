package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/spf13/pflag"

	"github.com/dorisync/dorisync/internal/secret"
)

const caVariable = "DORISYNC_CA_FILE"

// credentials are what a command shows a daemon, and what it trusts of one.
type credentials struct {
	token  secretSetting
	caFile string
}

func (c *credentials) flags(flags *pflag.FlagSet) {
	c.token.add(flags, "token-file", "DORISYNC_TOKEN", "the token to send")
	flags.StringVar(&c.caFile, "ca-file", "", "PEM `FILE` with the CA of the daemon's certificate; or set "+caVariable)
}

func (c *credentials) ca() string { return cmp.Or(c.caFile, os.Getenv(caVariable)) }

// do sends a request with the token. Whoever names a CA means HTTPS, so that a script which
// knows only a host and a port can use it, and no token is sent in the clear by mistake.
func (c *credentials) do(req *http.Request) (*http.Response, error) {
	err := c.token.read(func(list string) error {
		req.Header.Set("Authorization", "Bearer "+secret.Fields(list)[0])
		return nil
	})
	if err != nil {
		return nil, settingError{err}
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if c.ca() != "" {
		roots := x509.NewCertPool()
		if pem, err := os.ReadFile(c.ca()); err != nil {
			return nil, settingError{fmt.Errorf("--ca-file: %w", err)}
		} else if !roots.AppendCertsFromPEM(pem) {
			return nil, settingError{fmt.Errorf("--ca-file: %s holds no certificate in PEM", c.ca())}
		}
		req.URL.Scheme, transport.TLSClientConfig = "https", &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse } // a daemon never redirects
	res, err := (&http.Client{Transport: transport, CheckRedirect: stay}).Do(req)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, settingError{fmt.Errorf("%w; give the daemon's CA with --ca-file, and use a name that its certificate has", err)}
	} else if err == nil && res.StatusCode == http.StatusUnauthorized {
		_ = res.Body.Close()
		return nil, settingError{errors.New("the token is missing or wrong; give one with --token-file or " + c.token.variable)}
	}
	return res, err
}

// A settingError names its own remedy. Any other error of do means that no daemon answered.
type settingError struct{ error }

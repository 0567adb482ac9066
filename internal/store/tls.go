package store

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"

	"github.com/dorisync/dorisync/internal/job"
)

// mySQLTLS gives a MySQL URL the TLS options of a PostgreSQL one, since its driver's own cannot
// name a CA. It returns the options that are left for the driver.
func mySQLTLS(host string, options url.Values) (*tls.Config, url.Values, error) {
	rest := maps.Clone(options)
	settings := job.TLS{Mode: job.TLSMode(options.Get("sslmode"))}
	rest.Del("sslmode")
	for option, text := range map[string]*string{"sslrootcert": &settings.CA, "sslcert": &settings.Certificate, "sslkey": &settings.Key} {
		if rest.Del(option); !options.Has(option) {
			continue
		}
		pem, err := os.ReadFile(options.Get(option))
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", option, err)
		} else if len(pem) == 0 {
			return nil, nil, fmt.Errorf("%s: the file is empty", option)
		}
		*text = string(pem)
	}
	if len(rest) < len(options) && rest.Has("tls") {
		return nil, nil, errors.New("the URL has both tls and an ssl option; leave out tls")
	}
	config, err := settings.Config(host)
	return config, rest, err
}

// WithOptions adds to the options of a store's URL.
func WithOptions(location string, options url.Values) (string, error) {
	if len(options) == 0 {
		return location, nil
	}
	if u, err := parseURL(location); err != nil {
		return "", err
	} else if u == nil {
		return "", errors.New("TLS is for a store in MySQL or PostgreSQL, and this one is a file")
	}
	parsed, _ := url.Parse(location) // as parseURL has
	all := parsed.Query()
	maps.Copy(all, options)
	parsed.RawQuery = all.Encode()
	return parsed.String(), nil
}

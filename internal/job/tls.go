package job

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// TLS says how a connection is secured. The zero value is not at all. It holds certificates
// and not their paths, so that every node has them, and no caller has a file read.
type TLS struct {
	Mode       TLSMode `json:"mode,omitempty"`
	ServerName string  `json:"server_name,omitempty"`
	// CA, Certificate and Key are in PEM. Without a CA, the system's roots count.
	CA          string `json:"ca,omitempty"`
	Certificate string `json:"certificate,omitempty"`
	Key         string `json:"key,omitempty"`
}

// TLSMode is how much of the server's certificate is checked.
type TLSMode string

// The modes, which are named as in libpq.
const (
	TLSDisable    TLSMode = "disable"
	TLSRequire    TLSMode = "require"
	TLSVerifyCA   TLSMode = "verify-ca"
	TLSVerifyFull TLSMode = "verify-full"
)

// Config returns the settings for a connection to host, or nil for a plain one.
func (t TLS) Config(host string) (*tls.Config, error) {
	if t == (TLS{}) || t == (TLS{Mode: TLSDisable}) {
		return nil, nil
	}
	config := &tls.Config{ServerName: cmp.Or(t.ServerName, host), MinVersion: tls.VersionTLS12}
	if t.CA != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(t.CA)) {
			return nil, errors.New("the TLS ca holds no certificate; give the text of a PEM file")
		}
	}
	if t.Certificate != "" || t.Key != "" {
		pair, err := tls.X509KeyPair([]byte(t.Certificate), []byte(t.Key))
		if err != nil {
			return nil, fmt.Errorf("the TLS certificate and key are no pair in PEM: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	switch t.Mode {
	case TLSVerifyFull, "":
	case TLSRequire, TLSVerifyCA:
		config.InsecureSkipVerify = true
		if t.Mode == TLSVerifyCA || t.CA != "" {
			config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state, config.RootCAs) }
		}
	default:
		return nil, fmt.Errorf("the TLS mode %q is invalid here; use require, verify-ca or verify-full, or disable with no other TLS setting", t.Mode)
	}
	return config, nil
}

// verifyChain is the usual check without that of the name.
func verifyChain(state tls.ConnectionState, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := state.PeerCertificates[0].Verify(options)
	return err
}

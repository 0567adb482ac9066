// Package testcert makes certificates for tests.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// An Identity is a certificate for 127.0.0.1, from a CA that has issued no other.
type Identity struct {
	// CA, Certificate and Key are in PEM, and each is in a file too.
	CA, Certificate, Key             string
	CAFile, CertificateFile, KeyFile string
	// Server shows the certificate, and Client trusts it.
	Server, Client *tls.Config
}

// New returns a new identity.
func New(t testing.TB) Identity {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	template := func(name string) (*x509.Certificate, *ecdsa.PrivateKey) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		check(err)
		return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour)}, key
	}
	dir := t.TempDir()
	save := func(name, kind string, der []byte, err error) (text, path string) {
		check(err)
		text, path = string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})), filepath.Join(dir, name)
		check(os.WriteFile(path, []byte(text), 0o600))
		return text, path
	}
	ca, caKey := template(rand.Text())
	ca.IsCA, ca.BasicConstraintsValid = true, true
	leaf, key := template("test")
	leaf.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}

	var id Identity
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	id.CA, id.CAFile = save("ca.pem", "CERTIFICATE", der, err)
	der, err = x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), caKey)
	id.Certificate, id.CertificateFile = save("certificate.pem", "CERTIFICATE", der, err)
	der, err = x509.MarshalPKCS8PrivateKey(key)
	id.Key, id.KeyFile = save("key.pem", "PRIVATE KEY", der, err)

	pair, err := tls.X509KeyPair([]byte(id.Certificate), []byte(id.Key))
	check(err)
	id.Server, id.Client = &tls.Config{Certificates: []tls.Certificate{pair}}, &tls.Config{RootCAs: x509.NewCertPool()}
	id.Client.RootCAs.AppendCertsFromPEM([]byte(id.CA))
	return id
}

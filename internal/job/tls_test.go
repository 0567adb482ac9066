package job_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

type identity struct {
	certificate *x509.Certificate
	signer      *ecdsa.PrivateKey
	pem, key    string
}

// issue makes a certificate that can sign others. With no issuer it signs itself.
func issue(t *testing.T, name string, issuer *identity) *identity {
	t.Helper()
	signer, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	id := &identity{signer: signer, certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}}
	if issuer == nil {
		issuer = id
	}
	der, err := x509.CreateCertificate(rand.Reader, id.certificate, issuer.certificate, signer.Public(), issuer.signer)
	if err != nil {
		t.Fatal(err)
	}
	key, err := x509.MarshalPKCS8PrivateKey(signer)
	if err != nil {
		t.Fatal(err)
	}
	id.pem = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	id.key = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	return id
}

// handshake returns the client's verdict, and the name that the server saw in its certificate.
func handshake(t *testing.T, client *tls.Config, server tls.Certificate) (peer string, err error) {
	l, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{server}, ClientAuth: tls.RequestClientCert})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	seen := make(chan string, 1)
	go func() {
		defer close(seen)
		conn, err := l.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		if conn := conn.(*tls.Conn); conn.HandshakeContext(t.Context()) == nil && len(conn.ConnectionState().PeerCertificates) > 0 {
			seen <- conn.ConnectionState().PeerCertificates[0].Subject.CommonName
		}
	}()
	conn, err := (&tls.Dialer{Config: client}).DialContext(t.Context(), "tcp", l.Addr().String())
	if err != nil {
		return "", err
	}
	defer conn.Close()
	return <-seen, nil
}

func TestEachTLSModeChecksWhatItSays(t *testing.T) {
	root, stranger := issue(t, "root", nil), issue(t, "stranger", nil)
	middle := issue(t, "middle", root)
	db, me := issue(t, "db", middle), issue(t, "me", root)
	server, err := tls.X509KeyPair([]byte(db.pem+middle.pem), []byte(db.key))
	if err != nil {
		t.Fatal(err)
	}
	const wrongName, wrongCA = "is valid for db", "unknown authority"
	for name, c := range map[string]struct {
		tls                 job.TLS
		host, refusal, peer string
	}{
		"require takes anyone":        {tls: job.TLS{Mode: job.TLSRequire}, host: "other"},
		"require heeds a CA":          {tls: job.TLS{Mode: job.TLSRequire, CA: stranger.pem}, host: "db", refusal: wrongCA},
		"verify-ca takes any name":    {tls: job.TLS{Mode: job.TLSVerifyCA, CA: root.pem}, host: "other"},
		"verify-ca, another CA":       {tls: job.TLS{Mode: job.TLSVerifyCA, CA: stranger.pem}, host: "db", refusal: wrongCA},
		"verify-ca, the system's":     {tls: job.TLS{Mode: job.TLSVerifyCA}, host: "db", refusal: "x509"},
		"verify-full":                 {tls: job.TLS{Mode: job.TLSVerifyFull, CA: stranger.pem + root.pem}, host: "db"},
		"verify-full, another name":   {tls: job.TLS{Mode: job.TLSVerifyFull, CA: root.pem}, host: "other", refusal: wrongName},
		"a CA alone is verify-full":   {tls: job.TLS{CA: root.pem}, host: "other", refusal: wrongName},
		"server_name beats the host":  {tls: job.TLS{CA: root.pem, ServerName: "db"}, host: "other"},
		"a client shows its identity": {tls: job.TLS{CA: root.pem, Certificate: me.pem, Key: me.key}, host: "db", peer: "me"},
	} {
		config, err := c.tls.Config(c.host)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if peer, err := handshake(t, config, server); !isError(err, c.refusal) || peer != c.peer {
			t.Errorf("%s: got %q and %v, want %q and %q", name, peer, err, c.peer, c.refusal)
		}
	}
}

func TestTLSSettingsThatMakeNoConnectionSecure(t *testing.T) {
	a, b := issue(t, "a", nil), issue(t, "b", nil)
	for settings, want := range map[job.TLS]string{
		{}:                                "",
		{Mode: job.TLSDisable}:            "",
		{Mode: job.TLSDisable, CA: a.pem}: "disable with no other",
		{Mode: "prefer"}:                  `"prefer" is invalid`,
		{CA: "/etc/ca.pem"}:               "give the text of a PEM file",
		{Certificate: a.pem}:              "no pair",
		{Certificate: a.pem, Key: b.key}:  "no pair",
	} {
		if config, err := settings.Config("db"); config != nil || !isError(err, want) {
			t.Errorf("got %v and %v, want %q", config, err, want)
		}
	}
}

// isError reports whether an error says that, or is nil if nothing is wanted.
func isError(err error, want string) bool {
	if err == nil {
		return want == ""
	}
	return want != "" && strings.Contains(err.Error(), want)
}

package testenv

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/galestream/gale/internal/network"
)

// An Authority stands for one that an operator already has. It shares no code with `storm certs`, and even uses another
// kind of key, so a test that uses it shows that a certificate needs no more than the manual says.
type Authority struct {
	cert *x509.Certificate
	key  ed25519.PrivateKey
}

// NewAuthority returns an authority that nothing trusts yet.
func NewAuthority(t testing.TB) Authority {
	t.Helper()
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Test authority " + rand.Text()},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}
	key := newKey(t)
	selfSigner := Authority{cert: template, key: key}
	return Authority{cert: selfSigner.sign(t, template, key), key: key}
}

// Issue returns a folder for gale.tls.dir, with a certificate whose organizational unit is role.
// If name is an IP address, the certificate can also serve there.
func (a Authority) Issue(t testing.TB, name, role string) (folder string) {
	t.Helper()
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name, OrganizationalUnit: []string{role}}}
	if address := net.ParseIP(name); address != nil {
		template.IPAddresses = []net.IP{address}
	}
	key := newKey(t)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)

	folder = t.TempDir()
	for file, block := range map[string]*pem.Block{
		network.AuthorityFile: {Type: "CERTIFICATE", Bytes: a.cert.Raw},
		network.CertFile:      {Type: "CERTIFICATE", Bytes: a.sign(t, template, key).Raw},
		network.KeyFile:       {Type: "PRIVATE KEY", Bytes: keyDER},
	} {
		Must(t, os.WriteFile(filepath.Join(folder, file), pem.EncodeToMemory(block), 0o600))
	}
	return folder
}

// sign makes the certificate of key's holder, valid for a day.
func (a Authority) sign(t testing.TB, template *x509.Certificate, key ed25519.PrivateKey) *x509.Certificate {
	t.Helper()
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().AddDate(0, 0, 1)
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	Must(t, err)
	cert, err := x509.ParseCertificate(der)
	Must(t, err)
	return cert
}

func newKey(t testing.TB) ed25519.PrivateKey {
	t.Helper()
	_, key, err := ed25519.GenerateKey(rand.Reader)
	Must(t, err)
	return key
}

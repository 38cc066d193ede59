// Package certs is a cluster's own certificate authority, kept in one folder.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/renameio/v2"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/network"
)

const (
	// AuthorityKeyFile signs every certificate, and belongs on no node.
	AuthorityKeyFile = "ca-key.pem"
	// storeFile has the key and the certificate together, as ZooKeeper wants them.
	storeFile = "keystore.pem"

	authorityYears = 20
	// backdating allows for clocks that are behind.
	backdating = time.Hour
)

// CreateAuthority never replaces one, since every certificate would stop working.
func CreateAuthority(dir string) error {
	for _, name := range []string{AuthorityKeyFile, network.AuthorityFile} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("%s already has an authority: use it, or name another folder", dir)
		}
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Gale authority " + rand.Text()[:8]}, NotBefore: time.Now().Add(-backdating), NotAfter: time.Now().AddDate(authorityYears, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	cert, keyText, err := sign(template, template, key, key)
	if err != nil {
		return err
	}
	return write(dir, file{AuthorityKeyFile, keyText, 0o600}, file{network.AuthorityFile, cert, 0o644})
}

// A Request describes a certificate.
type Request struct {
	// Name is a node's host name or address, or who a client is.
	Name string
	Role access.Role
	// Aliases are a node's other names and addresses.
	Aliases []string
	Days    int
}

var (
	hostName   = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)
	clientName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.@+-]*$`)
)

func (r Request) template() (*x509.Certificate, error) {
	t := &x509.Certificate{
		Subject: pkix.Name{CommonName: r.Name, OrganizationalUnit: []string{string(r.Role)}}, NotBefore: time.Now().Add(-backdating), NotAfter: time.Now().AddDate(0, 0, r.Days),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if r.Days < 1 || r.Days > 365*authorityYears {
		return nil, fmt.Errorf("a certificate lasts from 1 to %d days", 365*authorityYears)
	}
	if r.Role != access.Node {
		if !clientName.MatchString(r.Name) || utf8.RuneCountInString(r.Name) > 64 {
			return nil, fmt.Errorf("%q is no client's name: use up to 64 letters, digits and _.@+-", r.Name)
		}
		return t, nil
	}
	t.ExtKeyUsage = append(t.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	// Loopback is for a command on the node itself, and for a tunnel to its UI.
	for _, name := range slices.Concat([]string{r.Name, "localhost", "127.0.0.1"}, r.Aliases) {
		if address := net.ParseIP(name); address != nil {
			t.IPAddresses = append(t.IPAddresses, address)
		} else if r.isHostName(name) {
			t.DNSNames = append(t.DNSNames, name)
		} else {
			return nil, fmt.Errorf("%q is neither a host name nor an address: give what the node has as storm.local.hostname", name)
		}
	}
	return t, nil
}

// isHostName also takes a wildcard, such as *.example.com, if it is an alias.
func (r Request) isHostName(name string) bool {
	if name != r.Name {
		name = strings.TrimPrefix(name, "*.")
	}
	return hostName.MatchString(name) && len(name) <= 253
}

// Issue writes a folder for gale.tls.dir below the authority's, and returns it. A key that is there is kept, so
// that renewing changes one file and no connection meets a pair that does not match.
func Issue(dir string, r Request) (folder string, _ error) {
	template, err := r.template()
	if err != nil {
		return "", err
	}
	authorityText, err := os.ReadFile(filepath.Join(dir, network.AuthorityFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s has no authority: name its folder with --dir, or for a new cluster run `storm certs init`", dir)
	}
	authority, err := tls.LoadX509KeyPair(filepath.Join(dir, network.AuthorityFile), filepath.Join(dir, AuthorityKeyFile))
	if err != nil {
		return "", fmt.Errorf("reading the authority in %s: %w", dir, err)
	}
	folder = filepath.Join(dir, "clients", r.Name)
	if r.Role == access.Node {
		folder = filepath.Join(dir, "nodes", r.Name)
	}
	earlier, _ := tls.LoadX509KeyPair(filepath.Join(folder, network.CertFile), filepath.Join(folder, network.KeyFile))
	key, exists := earlier.PrivateKey.(*ecdsa.PrivateKey)
	if !exists {
		if key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return "", err
		}
	}
	cert, keyText, err := sign(template, authority.Leaf, key, authority.PrivateKey)
	if err != nil {
		return "", err
	}
	return folder, write(folder, file{network.AuthorityFile, authorityText, 0o644}, file{network.KeyFile, keyText, 0o600},
		file{network.CertFile, cert, 0o644}, file{storeFile, slices.Concat(keyText, cert), 0o600})
}

// sign returns the certificate and its key as PEM.
func sign(template, parent *x509.Certificate, key *ecdsa.PrivateKey, signer any) (cert, keyText []byte, _ error) {
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), errors.Join(err, keyErr)
}

type file struct {
	name string
	text []byte
	mode fs.FileMode
}

func write(dir string, files ...file) error {
	err := os.MkdirAll(dir, 0o700)
	for _, f := range files {
		if err == nil {
			err = renameio.WriteFile(filepath.Join(dir, f.name), f.text, f.mode)
		}
	}
	return err
}

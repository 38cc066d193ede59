package network

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// ClientTLS returns the settings for a client of a server that is not Gale's. The files hold PEM, and are optional:
// without an authority, the system's are trusted.
func ClientTLS(authorityFile, certFile, keyFile string) (conf *tls.Config, err error) {
	conf = new(tls.Config)
	if authorityFile != "" {
		if conf.RootCAs, err = readAuthorities(authorityFile); err != nil {
			return nil, err
		}
	}
	if certFile != "" || keyFile != "" {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("reading the certificate %q and its key %q: %w", certFile, keyFile, err)
		}
		conf.Certificates = []tls.Certificate{pair}
	}
	return conf, nil
}

func readAuthorities(file string) (*x509.CertPool, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("reading the certificate authority: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate in PEM format", file)
	}
	return pool, nil
}

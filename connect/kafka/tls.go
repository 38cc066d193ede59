package kafka

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

func (c Cluster) tlsConfig() (*tls.Config, error) {
	conf := new(tls.Config)
	if c.CAFile != "" {
		text, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("reading the certificate authority: %w", err)
		}
		conf.RootCAs = x509.NewCertPool()
		found := conf.RootCAs.AppendCertsFromPEM(text)
		if !found {
			return nil, fmt.Errorf("%s holds no certificate in PEM format", c.CAFile)
		}
	}
	if c.CertFile != "" || c.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("reading the certificate %q and its key %q: %w", c.CertFile, c.KeyFile, err)
		}
		conf.Certificates = []tls.Certificate{pair}
	}
	return conf, nil
}

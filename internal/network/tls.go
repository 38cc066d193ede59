package network

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"github.com/galestream/gale/internal/config"
)

// The files in gale.tls.dir. They are read for each connection, so a renewed certificate needs no restart.
const (
	AuthorityFile = "ca.pem"
	CertFile      = "cert.pem"
	KeyFile       = "key.pem"
)

// Secured reports whether conf asks for mutual TLS.
func Secured(conf config.Config) bool { return config.TLSDir.Get(conf) != "" }

// OwnTLS returns the settings for either end of a connection within a [Secured] cluster.
func OwnTLS(conf config.Config) (*tls.Config, error) {
	dir := config.TLSDir.Get(conf)
	own, err := ClientTLS(filepath.Join(dir, AuthorityFile), filepath.Join(dir, CertFile), filepath.Join(dir, KeyFile))
	if err != nil {
		return nil, fmt.Errorf("%s must be a folder that `storm certs` made, and that this user can read: %w", config.TLSDir.Name, err)
	}
	own.MinVersion, own.ClientCAs, own.ClientAuth = tls.VersionTLS13, own.RootCAs, tls.RequireAndVerifyClientCert
	return own, nil
}

// VerifyOwn returns this process's certificate, or why its peers would refuse it. Host is "" for a client.
func VerifyOwn(conf config.Config, host string) (*x509.Certificate, error) {
	own, err := OwnTLS(conf)
	if err != nil {
		return nil, err
	}
	chain := own.Certificates[0]
	options := x509.VerifyOptions{Roots: own.RootCAs, Intermediates: x509.NewCertPool(), DNSName: host}
	remedy := "storm certs node " + host
	if host == "" {
		options.KeyUsages, remedy = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, "storm certs client"
	}
	for _, der := range chain.Certificate[1:] {
		if intermediate, err := x509.ParseCertificate(der); err == nil {
			options.Intermediates.AddCert(intermediate)
		}
	}
	if _, err := chain.Leaf.Verify(options); err != nil {
		return nil, fmt.Errorf("the certificate in %s is of no use here: %w. Make another with `%s`", config.TLSDir.Get(conf), err, remedy)
	}
	return chain.Leaf, nil
}

func secureListener(listener net.Listener, conf config.Config, clients tls.ClientAuthType) net.Listener {
	if !Secured(conf) {
		return listener
	}
	return tls.NewListener(listener, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		own, err := OwnTLS(conf)
		if err == nil {
			own.ClientAuth, own.SessionTicketsDisabled = clients, true
		}
		return own, err
	}})
}

// A Dialer connects to an address.
type Dialer = func(ctx context.Context, address string) (net.Conn, error)

// Secure returns dial for the cluster's own servers: with mutual TLS, if conf is [Secured].
func Secure(conf config.Config, dial Dialer) Dialer {
	if !Secured(conf) {
		return dial
	}
	return WithTLS(dial, func() (*tls.Config, error) { return OwnTLS(conf) })
}

// WithTLS returns dial followed by a handshake, which checks the server's name.
func WithTLS(dial Dialer, settings func() (*tls.Config, error)) Dialer {
	return func(ctx context.Context, address string) (net.Conn, error) {
		own, err := settings()
		if err != nil {
			return nil, err
		}
		if own.ServerName, _, err = net.SplitHostPort(address); err != nil {
			return nil, err
		}
		plain, err := dial(ctx, address)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		secure := tls.Client(plain, own)
		if err := secure.HandshakeContext(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("TLS with %s failed, so check that both ends use it: %w", address, err), ignoreClosed(plain.Close()))
		}
		return secure, nil
	}
}

func ignoreClosed(err error) error {
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

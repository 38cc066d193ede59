// Package network is the one place where Gale listens and dials, and so where it decides who may reach it.
package network

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/config"
)

const dialTimeout = 10 * time.Second

// Check refuses a configuration that exposes this node unprotected without saying so. It resolves no name.
func Check(conf config.Config) error {
	if Secured(conf) {
		_, err := VerifyOwn(conf, config.LocalHostname.Get(conf))
		return err
	}
	return cmp.Or(checkExposure(conf, config.LocalHostname), checkExposure(conf, config.BindAddress))
}

func checkExposure(conf config.Config, key config.Key[string]) error {
	if host := key.Get(conf); host != "" && !IsLoopback(host) && !Secured(conf) && !config.Insecure.Get(conf) {
		return fmt.Errorf("%s is %q, which other machines can reach, and whoever can reach Gale can run code on it. "+
			"That needs mutual TLS (set %s: see `storm certs --help`), or %s: true on a network that you trust",
			key.Name, host, config.TLSDir.Name, config.Insecure.Name)
	}
	return nil
}

// IsLoopback reports whether host, as written, can only mean this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// BindHost is where this node's daemons and workers listen.
func BindHost(conf config.Config) string {
	return cmp.Or(config.BindAddress.Get(conf), config.LocalHostname.Get(conf))
}

// Listen opens port on this node's address, if [Check] allows it. If conf is [Secured], every client needs a certificate.
func Listen(ctx context.Context, conf config.Config, port int) (net.Listener, error) {
	if err := Check(conf); err != nil {
		return nil, err
	}
	if BindHost(conf) == "" {
		return nil, fmt.Errorf("%s is empty: remove it, or give this node's name", config.LocalHostname.Name)
	}
	return listen(ctx, conf, BindHost(conf), port, tls.RequireAndVerifyClientCert)
}

// ListenHTTP is [Listen] for a port that the daemon advertises. So a default that is taken need not stop it.
func ListenHTTP(ctx context.Context, conf config.Config, key config.Key[int], log *slog.Logger) (net.Listener, error) {
	listener, err := Listen(ctx, conf, max(0, key.Get(conf)))
	if _, isSet := key.Lookup(conf); !isSet && errors.Is(err, syscall.EADDRINUSE) {
		log.Warn("taking a free port, since the default is in use; set the key to give Prometheus a fixed one", "key", key.Name)
		listener, err = Listen(ctx, conf, 0)
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s: %w", key.Name, err)
	}
	return listener, err
}

// ListenUI opens ui.host and ui.port. Under TLS a certificate is optional, since the UI also takes logins.
func ListenUI(ctx context.Context, conf config.Config) (net.Listener, error) {
	listener, err := ListenBrowsers(ctx, conf)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s: %w", config.UIPort.Name, err)
	}
	return listener, err
}

// ListenBrowsers is [ListenUI] for a caller whose user has chosen the port in another way, so its error names no key.
func ListenBrowsers(ctx context.Context, conf config.Config) (net.Listener, error) {
	err := checkExposure(conf, config.UIHost)
	if Secured(conf) {
		err = Check(conf)
	}
	if err != nil {
		return nil, err
	}
	return listen(ctx, conf, cmp.Or(config.UIHost.Get(conf), "127.0.0.1"), max(0, config.UIPort.Get(conf)), tls.VerifyClientCertIfGiven)
}

func listen(ctx context.Context, conf config.Config, host string, port int, clients tls.ClientAuthType) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", Address(host, port))
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%w: stop the process that has port %d, or configure another", err, port)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return nil, fmt.Errorf("%w: %s is not this machine. Correct it or, behind NAT, set %s", err, host, config.BindAddress.Name)
	case err != nil:
		return nil, err
	}
	return secureListener(listener, conf, clients), nil
}

// PortOf returns the port of a listener from this package.
func PortOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

// Dial connects to address, resolving its name afresh.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
}

// Address joins a host and a port.
func Address(host string, port int) string {
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// Scheme is that of the cluster's URLs.
func Scheme(conf config.Config) string {
	if Secured(conf) {
		return "https"
	}
	return "http"
}

// Package network is the one place where Gale listens and dials, and so where it decides who may reach it.
package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/config"
)

const dialTimeout = 10 * time.Second

// Check refuses a configuration that exposes this node without saying so. It resolves no name.
func Check(conf config.Config) error {
	if config.Insecure.Get(conf) {
		return nil
	}
	for _, key := range []config.Key[string]{config.LocalHostname, config.BindAddress} {
		if host := key.Get(conf); host != "" && !IsLoopback(host) {
			return fmt.Errorf("%s is %q, which other machines can reach, and whoever can reach Gale can run code on it. "+
				"That needs mutual TLS, which this version lacks, or %s: true on a network that you trust",
				key.Name, host, config.Insecure.Name)
		}
	}
	return nil
}

// IsLoopback reports whether host, as written, can only mean this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// Listen opens port on this node's address, if [Check] allows it.
func Listen(ctx context.Context, conf config.Config, port int) (net.Listener, error) {
	if err := Check(conf); err != nil {
		return nil, err
	}
	host := config.BindAddress.Get(conf)
	if host == "" {
		host = config.LocalHostname.Get(conf)
	}
	if host == "" {
		return nil, fmt.Errorf("%s is empty: remove it, or give this node's name", config.LocalHostname.Name)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", Address(host, port))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%w: stop the process that has port %d, or configure another", err, port)
	}
	return listener, err
}

// Dial connects to address, resolving its name afresh.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
}

// Address joins a host and a port.
func Address(host string, port int) string {
	return net.JoinHostPort(host, strconv.Itoa(port))
}

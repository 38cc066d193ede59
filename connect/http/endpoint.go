// Package http is a source of records that clients POST as JSON.
//
//	clicks := stream.From(b, "clicks", http.Source[click](http.Endpoint{Port: 8090}))
//
// A request is answered with 200 only once a committed checkpoint covers all its records. They then count exactly once,
// whatever fails afterwards.
package http

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"time"

	"github.com/galestream/gale/connect"
	"github.com/galestream/gale/topology"
)

const (
	defaultBodyBytes = 1 << 20
	maxBodyBytes     = 16 << 20
	defaultRequests  = 128
	maxRequests      = 4096
	defaultTimeout   = 30 * time.Second
)

// An Endpoint says where a source listens, and what it takes. Only Port must be set.
type Endpoint struct {
	// Host is the address to listen on: 127.0.0.1 unless set, and 0.0.0.0 for all. Any but a loopback one needs a Token
	// and a certificate.
	Host string
	Port int

	// Token is what a client must send as "Authorization: Bearer TOKEN". It is read when the worker starts.
	Token topology.Secret
	// CertFile and KeyFile, in PEM format, turn on TLS. They are read for each connection, so renewing them needs no restart.
	CertFile, KeyFile string

	// MaxBodyBytes is 1 MiB unless set, and at most 16 MiB.
	MaxBodyBytes int
	// MaxRequests is how many requests one worker holds at a time. It is 128 unless set, and at most 4,096.
	MaxRequests int
	// Timeout is how long a client has to send a request, and how long that then waits for a checkpoint. It is 30 s unless set.
	Timeout time.Duration
}

func (e Endpoint) withDefaults() Endpoint {
	e.Host = cmp.Or(e.Host, "127.0.0.1")
	e.MaxBodyBytes = cmp.Or(e.MaxBodyBytes, defaultBodyBytes)
	e.MaxRequests = cmp.Or(e.MaxRequests, defaultRequests)
	e.Timeout = cmp.Or(e.Timeout, defaultTimeout)
	return e
}

// problems returns what is wrong, as a [topology.Checker] does.
func (e Endpoint) problems() (problems []string) {
	add := func(isWrong bool, format string, args ...any) {
		if isWrong {
			problems = append(problems, fmt.Sprintf(format, args...))
		}
	}
	_, tokenErr := e.Token.MarshalText()
	add(e.Port < 1 || e.Port > 65535, "needs a Port from 1 to 65535")
	add(tokenErr != nil, "has a bad Token: %v", tokenErr)
	add((e.CertFile == "") != (e.KeyFile == ""), "needs both a CertFile and a KeyFile, or neither")
	add(!connect.IsLoopback(e.Host) && (e.CertFile == "" || e.Token == ""),
		"listens on %q, which other machines can reach, so it needs a CertFile, a KeyFile and a Token", e.Host)
	add(e.MaxBodyBytes < 1 || e.MaxBodyBytes > maxBodyBytes, "needs a MaxBodyBytes from 1 to %d", maxBodyBytes)
	add(e.MaxRequests < 1 || e.MaxRequests > maxRequests, "needs a MaxRequests from 1 to %d", maxRequests)
	add(e.Timeout < 0, "has a negative Timeout")
	return problems
}

// tlsSettings returns nil if there is no certificate.
func (e Endpoint) tlsSettings() (*tls.Config, error) {
	if e.CertFile == "" {
		return nil, nil
	}
	load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := tls.LoadX509KeyPair(e.CertFile, e.KeyFile)
		return &certificate, err
	}
	_, err := load(nil)
	if err != nil {
		return nil, fmt.Errorf("the endpoint's CertFile and KeyFile must be readable on every supervisor's machine: %w", err)
	}
	return &tls.Config{GetCertificate: load, MinVersion: tls.VersionTLS12}, nil
}

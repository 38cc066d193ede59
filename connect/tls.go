// Package connect has what connectors to other systems share. The connectors are in the packages below it.
package connect

import (
	"crypto/tls"

	"github.com/galestream/gale/internal/network"
)

// ClientTLS returns a client's settings from files in PEM format, each of which may be "". The authority in caFile is
// trusted in place of the system's. The certificate in certFile, with its key in keyFile, is shown to the server.
func ClientTLS(caFile, certFile, keyFile string) (*tls.Config, error) {
	return network.ClientTLS(caFile, certFile, keyFile)
}

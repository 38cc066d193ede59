package thriftapi

import (
	"bytes"
	"crypto/tls"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

func servedCalls() []string {
	return slices.Sorted(maps.Keys(wire.NewNimbusProcessor(service{}).ProcessorMap()))
}

func TestEveryCallHasARule(t *testing.T) {
	equal(t, slices.Sorted(maps.Keys(rules)), servedCalls())
}

// as returns f's configuration, with a certificate from that authority.
func (f *fakeNimbus) as(t *testing.T, authority testenv.Authority, name string, role access.Role) config.Config {
	folder := authority.Issue(t, name, string(role))
	return config.Merge(f.conf, config.Config{config.TLSDir.Name: folder})
}

func startSecured(t *testing.T) (fake *fakeNimbus, authority testenv.Authority) {
	fake, authority = newFake(t), testenv.NewAuthority(t)
	fake.conf = fake.as(t, authority, "127.0.0.1", access.Node)
	fake.start(t)
	return fake, authority
}

func TestAReadOnlyClientChangesAndDownloadsNothing(t *testing.T) {
	fake, authority := startSecured(t)
	conn, err := network.Secure(fake.as(t, authority, "viewer", access.ReadOnly), network.Dial)(t.Context(), fake.address())
	must(t, err)
	defer conn.Close()
	reads := regexp.MustCompile(`^(get|is)`)
	for _, name := range servedCalls() {
		reply := roundTrip(t, conn, message(callMessage, name, nothing))
		if denied := strings.Contains(reply, `"viewer" is read-only`); denied == (reads.MatchString(name) && name != "getBlobMeta" && name != "getStateEntries") {
			t.Errorf("%s gave %q", name, reply)
		}
	}
	changes, _, _ := fake.seen()
	equal(t, len(changes), 0)
}

func TestAStrangerIsDroppedBeforeAnythingIsDecoded(t *testing.T) {
	fake, _ := startSecured(t)
	own, err := network.OwnTLS(fake.conf)
	must(t, err)
	foreign, err := network.OwnTLS(fake.as(t, testenv.NewAuthority(t), "admin", access.Admin))
	must(t, err)
	trusting := func(offered *tls.Certificate) io.ReadWriter {
		return tls.Client(fake.socket(t), &tls.Config{
			RootCAs: own.RootCAs, ServerName: "127.0.0.1",
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return offered, nil },
		})
	}
	kill := message(callMessage, "killTopology", record(1, str("t")))
	for name, conn := range map[string]io.ReadWriter{
		"no TLS": fake.socket(t), "no certificate": trusting(new(tls.Certificate)), "another authority": trusting(&foreign.Certificates[0]),
	} {
		_, _ = io.WriteString(conn, be32(len(kill))+kill)
		if reply, _ := io.ReadAll(conn); bytes.Contains(reply, []byte("killTopology")) {
			t.Errorf("%s got the reply %q", name, reply)
		}
	}
	changes, _, _ := fake.seen()
	equal(t, len(changes), 0)

	roundTrip(t, tls.Client(fake.socket(t), &tls.Config{RootCAs: own.RootCAs, ServerName: "127.0.0.1", Certificates: own.Certificates}), kill)
	changes, _, _ = fake.seen()
	equal(t, len(changes), 1)
}

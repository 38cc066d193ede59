package network_test

import (
	"net"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
)

func TestOnlyLoopbackIsAllowedUnlessInsecure(t *testing.T) {
	for host, allowed := range map[string]bool{
		"localhost": true, "127.0.0.1": true, "127.0.0.9": true, "::1": true,
		"0.0.0.0": false, "::": false, "192.0.2.1": false, "node.example.test": false, "localhost.example.test": false,
	} {
		for _, key := range []string{config.LocalHostname.Name, config.BindAddress.Name} {
			err := network.Check(config.Config{key: host})
			if allowed != (err == nil) {
				t.Errorf("%s: %s: got %v", key, host, err)
			}
			if err != nil && (!strings.Contains(err.Error(), "TLS") || !strings.Contains(err.Error(), config.Insecure.Name)) {
				t.Errorf("the refusal does not name both ways out: %v", err)
			}
			if err := network.Check(config.Config{key: host, config.Insecure.Name: true}); err != nil {
				t.Errorf("%s: %s, insecure: %v", key, host, err)
			}
		}
	}
}

func TestListenDefaultsToLoopbackAndExplainsATakenPort(t *testing.T) {
	listener, err := network.Listen(t.Context(), nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	address := listener.Addr().(*net.TCPAddr)
	if !address.IP.IsLoopback() {
		t.Errorf("listening on %v", address)
	}
	conn, err := network.Dial(t.Context(), network.Address("127.0.0.1", address.Port))
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
	if _, err := network.Listen(t.Context(), nil, address.Port); err == nil || !strings.Contains(err.Error(), "stop the process that has port") {
		t.Errorf("listening twice: %v", err)
	}
}

func TestListenChecksTheNameEvenWhenItBindsLoopback(t *testing.T) {
	conf := config.Config{config.LocalHostname.Name: "node.example.test", config.BindAddress.Name: "127.0.0.1"}
	if _, err := network.Listen(t.Context(), conf, 0); err == nil {
		t.Error("listened without gale.insecure")
	}
	conf[config.Insecure.Name] = true
	listener, err := network.Listen(t.Context(), conf, 0)
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
}

func TestAnEmptyHostnameIsRefused(t *testing.T) {
	if _, err := network.Listen(t.Context(), config.Config{config.LocalHostname.Name: ""}, 0); err == nil {
		t.Error("listened on an empty host, which means every address")
	}
}

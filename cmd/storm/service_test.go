//go:build linux

package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
)

func TestEachDaemonSpeaksSystemdsNotifyProtocol(t *testing.T) {
	for daemon, waiting := range map[string]string{"nimbus": "waiting for ZooKeeper", "supervisor": "waiting for ZooKeeper", "ui": "cannot find the leading nimbus"} {
		t.Run(daemon, func(t *testing.T) {
			u := newUser(t)
			address := &net.UnixAddr{Name: fmt.Sprintf("@gale-test-%d", u.nimbusPort), Net: "unixgram"}
			systemd, err := net.ListenUnixgram(address.Net, address)
			must(t, err)
			defer systemd.Close()
			hear := func(part string) {
				t.Helper()
				must(t, systemd.SetDeadline(time.Now().Add(testenv.Patience)))
				for message, size := make([]byte, 4096), 0; !strings.Contains(string(message[:size]), part); {
					if size, err = systemd.Read(message); err != nil {
						t.Fatalf("waiting for %q: %v", part, err)
					}
				}
			}
			plain := u.environment
			u.environment = append(plain, "NOTIFY_SOCKET="+address.Name, "WATCHDOG_USEC=300000") //nolint:gocritic // plain keeps its length
			service := u.storm(daemon)
			u.environment = plain
			hear("READY=1")
			hear("STATUS=" + waiting)
			hear("WATCHDOG=1")
			if u.storm("dev-zookeeper"); daemon == "ui" {
				u.storm("nimbus")
			}
			hear("STATUS=Running\nWATCHDOG=1")
			service.Signal(syscall.SIGTERM)
			hear("STOPPING=1")
			service.Expect(0)
		})
	}
}

func TestADaemonThatCannotStartSaysWhyAndFails(t *testing.T) {
	u := newUser(t)
	taken, err := network.Listen(t.Context(), nil, testenv.FreePort(t))
	must(t, err)
	defer taken.Close()
	for _, c := range [][2]string{{"nimbus", "gale.nimbus.http.port"}, {"supervisor", "logviewer.port"}, {"ui", "ui.port"}} {
		u.storm(c[0], "-c", fmt.Sprint(c[1], "=", network.PortOf(taken))).Expect(1, c[1], "stop the process that has port")
	}
	file := filepath.Join(u.dir, "file")
	must(t, os.WriteFile(file, nil, 0o600))
	for _, c := range [][2]string{{"nimbus", "storm.local.dir"}, {"supervisor", "storm.local.dir"}, {"supervisor", "storm.log.dir"}} {
		u.storm(c[0], "-c", c[1]+"="+file).Expect(1, c[1], file)
	}
	u.storm("ui", "-c", "ui.host=0.0.0.0").Expect(1, "gale.tls.dir", "gale.insecure")
	u.storm("ui", "-c", "gale.ui.users.file="+file).Expect(1, "gale.tls.dir", "in the clear")
	u.storm("nimbus", "-c", "gale.tls.dir="+u.dir).Expect(1, "gale.tls.dir", "storm certs")
}

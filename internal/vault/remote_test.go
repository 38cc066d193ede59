package vault

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/testenv"
)

// The supervisors' tests cover the route. This one needs a clock of its own.
func TestAFrozenSupervisorCostsItsTimeoutOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		state, self := State{Name: "words", ID: "a"}, Peer{ID: "self", Host: "here"}
		peers := []Peer{self, {ID: "b", Host: "b", Address: "b:1"}, {ID: "c", Host: "c", Address: "c:1"}}
		frozen := Partners(self, peers, state)[0]
		spec := launch.Worker{
			WorkerID: launch.WorkerID{SupervisorID: self.ID}, StateDir: t.TempDir(), Node: config.Config{config.LocalHostname.Name: self.Host},
		}
		client, err := ForWorker(spec, state, func(context.Context) ([]Peer, error) { return peers, nil })
		testenv.Must(t, err)
		defer client.Close()
		client.remote.transport.DialContext = func(_ context.Context, _, address string) (net.Conn, error) {
			near, far := net.Pipe()
			if address != frozen.Address {
				go answerAll(far, "content")
			}
			return near, nil
		}

		path := filepath.Join(client.Dir(), "file")
		testenv.Must(t, os.WriteFile(path, []byte("content"), 0o600))
		start := time.Now()
		for range 3 {
			f, err := client.Keep(t.Context(), "file")
			testenv.Must(t, err)
			if slices.Contains(f.Holders, frozen.Host) {
				t.Errorf("the holders are %v", f.Holders)
			}
			f.Holders = []string{frozen.Host}
			testenv.Must(t, os.Remove(path))
			testenv.Must(t, client.Fetch(t.Context(), f))
		}
		if took := time.Since(start); took != basePatience {
			t.Errorf("waited %s, want %s", took, basePatience)
		}
	})
}

func answerAll(conn net.Conn, body string) {
	requests := bufio.NewReader(conn)
	for {
		request, err := http.ReadRequest(requests)
		if err != nil {
			return
		}
		_, _ = io.Copy(io.Discard, request.Body)
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	}
}

func TestPartnersAreOnOtherHostsIfThereAreAny(t *testing.T) {
	self, beside, far := Peer{ID: "a", Host: "one"}, Peer{ID: "b", Host: "one"}, Peer{ID: "c", Host: "two"}
	for _, each := range []struct {
		peers []Peer
		want  []Place
	}{
		{[]Peer{self}, nil},
		{[]Peer{self, beside}, []Place{{Peer: beside}}},
		{[]Peer{self, beside, far}, []Place{{Peer: far}}},
	} {
		if got := Partners(self, each.peers, State{}); !slices.Equal(got, each.want) {
			t.Errorf("among %v, the partners are %v", each.peers, got)
		}
	}
}

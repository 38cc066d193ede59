package testenv

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Get asks the HTTP server on a loopback port for path, and returns the status and the body of its answer.
func Get(t testing.TB, port int, path string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d%s", port, path), nil)
	Must(t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	Must(t, err)
	return response.StatusCode, string(body)
}

// A Systemd hears what a daemon tells systemd.
type Systemd struct {
	// Environment makes a daemon report here, and ask for a watchdog.
	Environment map[string]string

	t      testing.TB
	socket *net.UnixConn
}

// StartSystemd listens until the test ends.
func StartSystemd(t testing.TB) *Systemd {
	t.Helper()
	// The path of a test's own folder may be too long for a socket.
	path := filepath.Join(os.TempDir(), "gale-"+rand.Text()[:8])
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: path, Net: "unixgram"})
	Must(t, err)
	t.Cleanup(func() {
		_ = socket.Close()
		_ = os.Remove(path)
	})
	return &Systemd{map[string]string{"NOTIFY_SOCKET": path, "WATCHDOG_USEC": "300000"}, t, socket}
}

// Hear passes over messages until one contains part, and returns that one.
func (s *Systemd) Hear(part string) string {
	s.t.Helper()
	Must(s.t, s.socket.SetDeadline(time.Now().Add(Patience)))
	buffer := make([]byte, 4096)
	for {
		size, err := s.socket.Read(buffer)
		if err != nil {
			s.t.Fatalf("waiting for %q: %v", part, err)
		}
		if message := string(buffer[:size]); strings.Contains(message, part) {
			return message
		}
	}
}

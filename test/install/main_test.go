//go:build linux && install

package install

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/testenv"
)

// dist has the packages for this machine.
var dist string

func TestMain(m *testing.M) {
	var err error
	if dist, err = os.MkdirTemp("", "gale-dist-"); err == nil {
		build := exec.Command("../../deploy/dist", dist, "linux/amd64")
		build.Stderr = os.Stderr
		err = build.Run()
	}
	status := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, "building the packages:", err)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(dist)
	os.Exit(status)
}

func mentions(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

// A shell is a machine or the workstation.
type shell interface {
	testing.TB
	attempt(script string) (string, error)
}

// await repeats a script until it succeeds, and returns what it printed.
func await(s shell, script string) (output string) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), 2*testenv.Patience)
	defer cancel()
	for {
		output, err := s.attempt(script)
		if err == nil {
			return output
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			s.Fatalf("%s kept failing: %v\n%s", script, err, output)
		}
	}
}

// refused runs a script that must fail, and returns what it printed.
func refused(s shell, script string) string {
	s.Helper()
	output, err := s.attempt(script)
	if err == nil {
		s.Errorf("%s succeeded:\n%s", script, output)
	}
	return output
}

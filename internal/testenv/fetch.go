package testenv

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
)

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Fetched returns a cached folder that fetch has filled. A change to the file that lists its contents starts a new one.
func Fetched(t testing.TB, list string, fetch func(dir string)) string {
	t.Helper()
	text, err := os.ReadFile(list)
	Must(t, err)
	cache, err := os.UserCacheDir()
	Must(t, err)
	dir := filepath.Join(cache, "gale-tests", fmt.Sprintf("%.8x", sha256.Sum256(text)))
	Must(t, os.MkdirAll(filepath.Dir(dir), 0o755))
	lock := flock.New(dir + ".lock")
	Must(t, lock.Lock())
	defer lock.Close()
	complete := filepath.Join(dir, "complete")
	if _, err := os.Stat(complete); err != nil {
		Must(t, os.RemoveAll(dir))
		fetch(dir)
		Must(t, os.WriteFile(complete, nil, 0o644))
	}
	return dir
}

// ClassPath has Maven fetch the dependencies in a pom.xml.
func ClassPath(t testing.TB, pom string) string {
	t.Helper()
	return filepath.Join(Fetched(t, pom, func(dir string) {
		StartCommand(t, exec.Command("mvn", "-B", "-q", "-f", pom, "dependency:copy-dependencies", "-DoutputDirectory="+dir)).Expect(0)
	}), "*")
}

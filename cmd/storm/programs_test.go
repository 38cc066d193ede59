package main

import (
	"archive/zip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

func TestLocalPassesOptionsToAProgramWithItsOwnMain(t *testing.T) {
	u := newUser(t)
	file := u.write("own.yaml", "from.file: file")
	running := u.storm("local", "--local-ttl=0", program, "own", "-c", "from.option=option", "submit", "--config", file, u.dir)
	testenv.AwaitFile(t, u.dir, "acked")
	conf := testenv.AwaitFile(t, u.dir, "conf")
	for _, layer := range []string{"file", "definition", "program", "option"} {
		if !strings.Contains(conf, `"from.`+layer+`":"`+layer+`"`) {
			t.Errorf("the setting from the %s is not in force: %s", layer, conf)
		}
	}
	running.Signal(syscall.SIGTERM)
	running.Expect(0, "local mode")
	_, err := os.Stat(filepath.Join(u.dir, "cleaned"))
	must(t, err)
}

func TestLocalRunsABundleUntilItsTimeIsUp(t *testing.T) {
	u := newUser(t)
	packed := filepath.Join(u.dir, "a.zip")
	u.storm("bundle", program, "-o", packed).Expect(0, "Wrote")
	u.storm("local", packed, "journal", "name", "--journal", u.dir, "--local-ttl", "1").Expect(0, "Running name in local mode for 1s")
	u.storm("jar", packed, "journal", "--help").Expect(0, "Usage: storm jar a.zip journal")
	u.storm("bundle", program, "--platform", "linux/arm64").Expect(1, "no --platform")
}

func TestJarExitsWithTheProgramsStatus(t *testing.T) {
	u := newUser(t)
	u.storm("jar", program, "own", "without-init", u.dir).Expect(42)
	running := u.storm("jar", program, "own", "ignoring-signals", u.dir)
	testenv.AwaitFile(t, u.dir, "acked")
	running.Signal(syscall.SIGTERM)
	running.Expect(128 + int(syscall.SIGTERM))
}

func TestJarRefusesAJVMJar(t *testing.T) {
	u := newUser(t)
	var jar strings.Builder
	archive := zip.NewWriter(&jar)
	_, err := archive.Create("example/Main.class")
	must(t, errors.Join(err, archive.Close()))
	u.storm("jar", u.write("a.jar", jar.String()), "example.Main").Expect(1, "a.jar: this is a JVM jar")
}

func TestOnlyStormsOwnFlagsAreTakenFromTheArguments(t *testing.T) {
	a := new(app)
	rest, err := takeFlags(a.root().PersistentFlags(), strings.Fields("-c a=1 prog -count 3 -c=b=2 --local-ttl 1 --config=f -- -c z=9"))
	if want := strings.Fields("prog -count 3 --local-ttl 1 -- -c z=9"); err != nil || !slices.Equal(rest, want) {
		t.Errorf("got %q, %v; want %q", rest, err, want)
	}
	if !slices.Equal(a.options, []string{"a=1", "b=2"}) || a.configFile != "f" {
		t.Errorf("got %+v", a)
	}
}

func TestStateFlagsAreStormsOnlyBeforeTheProgram(t *testing.T) {
	flags := new(app).jar().Flags()
	rest, err := takeFlags(flags, strings.Fields("--drop-state --resume prog --fresh"))
	if want := []string{"prog", "--fresh"}; err != nil || !slices.Equal(rest, want) {
		t.Errorf("got %q, %v; want %q", rest, err, want)
	}
	for name, want := range map[string]bool{"drop-state": true, "resume": true, "fresh": false} {
		if got, _ := flags.GetBool(name); got != want {
			t.Errorf("--%s is %v", name, got)
		}
	}
}

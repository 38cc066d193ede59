package gale_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

// program is the executable of testdata/program.
var program string

func TestMain(m *testing.M) {
	workspace, err := cluster.NewWorkspace()
	if err != nil {
		log.Fatal(err)
	}
	defer workspace.Close()
	if program, err = workspace.Build(context.Background(), "testdata/program"); err != nil {
		log.Panic(err)
	}
	m.Run()
}

// start runs an executable whose storm.yaml, in a home of its own, looks for nimbus on port.
func start(t *testing.T, port int, executable string, arguments ...string) *testenv.Command {
	t.Helper()
	command := exec.Command(executable, arguments...)
	command.Env = testenv.EnvironWithSettings(t, fmt.Sprintf("nimbus.thrift.port: %d\nfrom.file: file\nfrom.definition: file\n", port))
	return testenv.StartCommand(t, command)
}

func startAlone(t *testing.T, arguments ...string) *testenv.Command {
	t.Helper()
	return start(t, testenv.FreePort(t), program, arguments...)
}

func wantNotes(t *testing.T, journal string, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(journal, name)); err != nil {
			t.Error(err)
		}
	}
}

func TestTheCommandLineExplainsItself(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]struct {
		status int
		text   string
	}{
		"--help":                            {0, "  journal\n  other\n"},
		"journal --help":                    {0, "Folder for the notes."},
		"":                                  {2, "must name a definition"},
		"jornal":                            {2, `no definition called "jornal"`},
		"journal":                           {2, "missing flags: --journal"},
		"journal --jornal x":                {2, `did you mean "--journal"`},
		"journal --journal x --offset y":    {2, "--offset"},
		"journal --journal x a b":           {2, "unexpected argument b"},
		"journal --journal x --key hunter2": {2, "must be a reference"},
		"journal --journal x -c topology.workers":  {1, "write key=value"},
		"journal --journal x -c topology.debug=2":  {1, "true or false"},
		"journal --journal x --config missing.yml": {1, "missing.yml"},
		"journal --journal x a/b":                  {1, "may not contain"},
		"journal --journal x name":                 {1, "cannot find the leading nimbus"},
		"own without-init x":                       {42, "needs gale.Init"},
		"own other-definition x":                   {42, `"journal" was not given to gale.Init`},
		"own same-name x":                          {1, `two definitions are called "journal"`},
	} {
		t.Run(line, func(t *testing.T) { startAlone(t, strings.Fields(line)...).Expect(want.status, want.text) })
	}
	startAlone(t, "journal", "", "--journal", "x").Expect(1, "is empty")
}

func TestWithoutANameItRunsLocallyUntilASignal(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		journal := t.TempDir()
		running := startAlone(t, "journal", "--journal", journal, "--offset", "-3", "-c", "from.option=a,b", "-c", "topology.worker=2")
		testenv.AwaitFile(t, journal, "acked")
		running.Signal(signal)
		running.Expect(0, "local mode", "did you mean topology.workers?")
		wantNotes(t, journal, "closed", "cleaned")

		var conf map[string]any
		if err := json.Unmarshal([]byte(testenv.AwaitFile(t, journal, "conf")), &conf); err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprintln(conf["from.file"], conf["from.definition"], conf["from.option"], conf["topology.name"], testenv.AwaitFile(t, journal, "offset"))
		if want := "file definition a,b journal -3\n"; got != want {
			t.Errorf("got %q; want %q", got, want)
		}
	}
}

func TestALocalClusterClosesBeforeASignalEndsTheProgram(t *testing.T) {
	t.Parallel()
	journal := t.TempDir()
	running := startAlone(t, "own", "ignoring-signals", journal)
	testenv.AwaitFile(t, journal, "acked")
	running.Signal(syscall.SIGTERM)
	running.Expect(-1)
	wantNotes(t, journal, "closed", "cleaned")
}

func TestAProgramThatHandlesTheSignalGoesOn(t *testing.T) {
	t.Parallel()
	journal := t.TempDir()
	running := startAlone(t, "own", "handling-signals", journal)
	testenv.AwaitFile(t, journal, "acked")
	running.Signal(os.Interrupt)
	running.Expect(0)
	wantNotes(t, journal, "closed", "cleaned", "finished")
}

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

const programFolder = "../../testdata/program"

var (
	workspace      *cluster.Workspace
	storm, program string
)

func TestMain(m *testing.M) {
	var err, programErr error
	if workspace, err = cluster.NewWorkspace(); err != nil {
		log.Fatal(err)
	}
	defer workspace.Close()
	storm, err = workspace.Build(context.Background(), "cmd/storm")
	program, programErr = workspace.Build(context.Background(), "testdata/program")
	if err := errors.Join(err, programErr); err != nil {
		log.Panic(err)
	}
	m.Run()
}

// A user has a storm.yaml of their own, with a folder and ports that no one else has.
type user struct {
	t                         *testing.T
	environment               []string
	dir                       string
	zooKeeperPort, nimbusPort int
}

func newUser(t *testing.T) *user {
	t.Parallel()
	dir, err := os.MkdirTemp(workspace.Dir, "a user's 100% ") //nolint:usetesting // the workspace stops the workers that a failed test leaves
	must(t, err)
	u := &user{t: t, dir: dir, zooKeeperPort: testenv.FreePort(t), nimbusPort: testenv.FreePort(t)}
	u.environment = testenv.EnvironWithSettings(t, fmt.Sprintf(
		"ui.port: 0\nlogviewer.port: 0\ngale.nimbus.http.port: 0\n"+
			"storm.zookeeper.port: %d\nnimbus.thrift.port: %d\nsupervisor.slots.ports: [%d, %d]\nstorm.local.dir: %q\nstorm.log.dir: %[5]q\n",
		u.zooKeeperPort, u.nimbusPort, testenv.FreePort(t), testenv.FreePort(t), dir))
	return u
}

func (u *user) storm(arguments ...string) *testenv.Command {
	u.t.Helper()
	command := exec.Command(storm, arguments...)
	command.Env = u.environment
	return testenv.StartCommand(u.t, command)
}

func (u *user) write(name, text string) string {
	u.t.Helper()
	path := filepath.Join(u.dir, name)
	must(u.t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

var must = testenv.Must

func TestStatusesAndMessagesWithNoCluster(t *testing.T) {
	u := newUser(t)
	for line, want := range map[string]struct {
		status int
		text   string
	}{
		"":                                    {1, "Usage:"},
		"version":                             {0, "Storm 2.8.8\nGale "},
		"jar --help":                          {0, "--config FILE"},
		"lst":                                 {2, "list"},
		"pacemaker":                           {2, "does not have Storm's pacemaker command"},
		"list --wide":                         {2, "unknown flag"},
		"kill":                                {2, "needs a topology's name"},
		"kill a -w -1":                        {2, "0 or more"},
		"monitor a -w acked":                  {2, "emitted or transferred"},
		"monitor a -i 0":                      {2, "-i must be"},
		"set_log_level a -l ROOT":             {2, "write LOGGER=LEVEL"},
		"shell resources":                     {2, "needs a folder and a command"},
		"shell --help":                        {0, "RESOURCES_FOLDER"},
		"activate a b":                        {2, "takes only"},
		"jar":                                 {2, "needs a program"},
		"jar --jars a b":                      {2, "unknown flag --jars"},
		"jar a -c":                            {2, "-c needs a value"},
		"local a --local-ttl soon":            {2, "local-ttl"},
		"jar missing.zip a b":                 {1, "no such file"},
		"jar main.go a b":                     {1, "not a Gale program"},
		"list":                                {1, "storm dev"},
		"nimbus -c nimbus.authorizer=a.B":     {1, "cannot honour"},
		"dev -c storm.local.hostname=n1.test": {1, "gale.insecure"},
		"dev --supervisors 3":                 {1, "2 port(s) for 3 supervisors"},
		"dev --supervisors 0":                 {1, "from 1 to"},
	} {
		u.storm(strings.Fields(line)...).Expect(want.status, want.text)
	}
	u.storm("jar", storm).Expect(1, "calls neither gale.Main nor gale.Init")
}

func TestLocalConfValuePrintsAsStormDoes(t *testing.T) {
	u := newUser(t)
	file := u.write("own.yaml", "nimbus.host: a.test\nmeta: {rack: [1, x], b: ~}\nsize: 3072.0\ntopology.worker: 2\n")
	for key, want := range map[string]string{
		"nimbus.seeds":                    "a.test",
		"meta":                            "{b=null, rack=[1, x]}",
		"size":                            "3072.0",
		"unset":                           "null",
		"option":                          "a=b,c",
		"supervisor.slots.ports":          "6700 6701 6702 6703",
		"storm.zookeeper.session.timeout": "20000",
	} {
		printed := u.storm("localconfvalue", key, "--config", file, "-storm_config_opts", "option=a=b,c").Expect(0, "own.yaml:4: ")
		if got := printed.Stdout(); got != key+": "+want+"\n" {
			t.Errorf("got %q; want %s", got, want)
		}
	}
	u.storm("localconfvalue", "meta", "--json", "--config="+file).Expect(0, `{"b":null,"rack":[1,"x"]}`)
	u.storm("localconfvalue", "a", "--config", u.write("bad.yaml", "a:\n\t- 1\n")).Expect(1, "bad.yaml:2: tab")
}

func TestTheFileBesideTheInstallationIsFound(t *testing.T) {
	u := newUser(t)
	installed := filepath.Join(u.dir, "bin", "storm")
	must(t, errors.Join(os.Mkdir(filepath.Dir(installed), 0o755), os.Mkdir(filepath.Join(u.dir, "conf"), 0o755), os.Link(storm, installed)))
	for _, file := range []string{"storm.yaml", "conf/storm.yaml"} {
		u.write(file, "from: "+file)
		command := exec.Command(installed, "remoteconfvalue", "from")
		command.Env = []string{}
		testenv.StartCommand(t, command).Expect(0, "from: "+file)
	}
}

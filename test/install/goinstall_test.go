//go:build linux && install

package install

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

func TestGoInstallAndANewProjectWorkFromAGitURL(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	checkout, err := filepath.Abs("../..")
	testenv.Must(t, err)
	// The repository has the files as they are now. Its one commit is always the same for the same files, so that the
	// module cache gains no copy on each run.
	environment := append(testenv.EnvironWithSettings(t, fmt.Sprintf(
		"ui.port: 0\nlogviewer.port: 0\ngale.nimbus.http.port: 0\nstorm.zookeeper.port: %d\nnimbus.thrift.port: %d\nsupervisor.slots.ports: [%d]\n",
		testenv.FreePort(t), testenv.FreePort(t), testenv.FreePort(t))),
		"CHECKOUT="+checkout, "GOBIN="+dir, "PATH="+dir+":"+os.Getenv("PATH"), "CGO_ENABLED=0", "GOWORK=off", "GOPRIVATE=github.com/galestream", "GONOSUMDB=*",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+dir+"/gale.git.insteadOf", "GIT_CONFIG_VALUE_0=https://github.com/galestream/gale")
	command := func(script string) *exec.Cmd {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = dir, environment
		return cmd
	}
	do := func(script string) string {
		t.Helper()
		output, err := command(script).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, output)
		}
		return string(output)
	}
	commit := strings.TrimSpace(do(`git init --quiet --bare gale.git
		export GIT_DIR=$PWD/gale.git GIT_WORK_TREE=$CHECKOUT GIT_AUTHOR_DATE='@1700000000 +0000' GIT_COMMITTER_DATE='@1700000000 +0000'
		git add --all && git -c user.name=test -c user.email=test@example.test commit --quiet --message test && git rev-parse HEAD`))
	do(`go install github.com/galestream/gale/cmd/storm@` + commit + `
		storm new words && cd words && go get github.com/galestream/gale@` + commit + ` && go mod tidy`)

	dev := testenv.StartCommand(t, command("exec storm dev --supervisors 1"))
	dev.Await("The cluster is ready")
	do("storm jar ./words wordcount words")
	testenv.Eventually(t, "a count", func() bool { return strings.Contains(do("storm logs words || true"), "word=rain") })
	dev.Signal(os.Interrupt)
	dev.Expect(0)
}

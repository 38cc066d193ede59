// Package healthcheck runs an operator's scripts, which say whether a machine is fit to have workers.
package healthcheck

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/systemd"
)

// A Status is how a script ended, in Storm's words.
type Status string

// Failed is for a script that could not be started.
const (
	Success        Status = "success"
	Failed         Status = "failed"
	FailedWithCode Status = "failed_with_exit_code"
	Timeout        Status = "timeout"
)

// A Result is what one script found.
type Result struct {
	Path   string
	Status Status
	// Problem says why the machine is unhealthy. It is "" if the script passed, or timed out and was allowed to.
	Problem string
}

// Dir is the folder of the scripts.
func Dir(conf config.Config) string {
	dir := config.HealthCheckDir.Get(conf)
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(config.Home(), dir)
}

// Run runs each executable file in [Dir], in order of name. A missing folder has none.
func Run(ctx context.Context, conf config.Config) (results []Result) {
	dir, err := filepath.Abs(Dir(conf))
	var entries []os.DirEntry
	if err == nil {
		entries, err = os.ReadDir(dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return []Result{{Path: dir, Status: Failed, Problem: fmt.Sprintf("%s cannot be read: %v", config.HealthCheckDir.Name, err)}}
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path) // follows a link, as which Kubernetes mounts each file
		if err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			results = append(results, runScript(ctx, conf, path))
		}
	}
	return results
}

// Problems joins those of the results. It is "" if the machine is healthy.
func Problems(results []Result) string {
	var problems []string
	for _, result := range results {
		if result.Problem != "" {
			problems = append(problems, result.Problem)
		}
	}
	return strings.Join(problems, "; ")
}

// lingerAllowance is how long a process that a script has left behind may keep its output open.
const lingerAllowance = 200 * time.Millisecond

func runScript(ctx context.Context, conf config.Config, path string) Result {
	timeout := config.HealthCheckTimeout.Get(conf)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var output beginning
	script := exec.CommandContext(ctx, path)
	script.Stdout, script.Stderr, script.Env = &output, &output, systemd.Without(script.Environ())
	// With a process group of its own, whatever it has started is killed with it.
	script.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	script.Cancel = func() error { return syscall.Kill(-script.Process.Pid, syscall.SIGKILL) }
	script.WaitDelay = lingerAllowance
	err := script.Run()

	name, ended := filepath.Base(path), script.ProcessState
	switch {
	case ended != nil && ended.Success():
		return Result{Path: path, Status: Success}
	case ctx.Err() != nil && !config.FailOnHealthTimeout.Get(conf):
		return Result{Path: path, Status: Timeout}
	case ctx.Err() != nil:
		return Result{path, Timeout, fmt.Sprintf("%s did not end within %v (%s)", name, timeout, config.HealthCheckTimeout.Name)}
	case ended == nil:
		return Result{path, Failed, fmt.Sprintf("%s cannot be run: %v", name, err)}
	}
	problem := fmt.Sprintf("%s failed with %v", name, ended)
	if said := output.oneLine(); said != "" {
		problem += ": " + said
	}
	return Result{path, FailedWithCode, problem}
}

// maxOutputBytes is how much of a script's output is kept.
const maxOutputBytes = 512

// A beginning keeps the start of what is written to it.
type beginning struct{ kept []byte }

func (b *beginning) Write(p []byte) (int, error) {
	b.kept = append(b.kept, p[:min(len(p), maxOutputBytes-len(b.kept))]...)
	return len(p), nil
}

func (b *beginning) oneLine() string {
	return strings.Join(strings.Fields(strings.ToValidUTF8(string(b.kept), "")), " ")
}

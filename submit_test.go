package gale_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/thriftapi"
)

// A recorder is a nimbus that keeps one submission. It can have supervisors of platforms that this machine cannot run.
type recorder struct {
	thriftapi.Nimbus
	port     int
	platform string
	upload   *os.File

	mu         sync.Mutex
	submission thriftapi.Submission
}

func startRecorder(t *testing.T, platform string) *recorder {
	upload, err := os.Create(filepath.Join(t.TempDir(), "upload"))
	must(t, err)
	r := &recorder{port: testenv.FreePort(t), platform: platform, upload: upload}
	listener, err := network.Listen(t.Context(), nil, r.port)
	must(t, err)
	served := make(chan error)
	go func() { served <- thriftapi.Serve(t.Context(), listener, r, nil, testenv.Logger(t)) }()
	t.Cleanup(func() { must(t, <-served) })
	return r
}

func (r *recorder) Leader(context.Context) (thriftapi.NimbusSummary, error) {
	return thriftapi.NimbusSummary{Host: "127.0.0.1", Port: r.port, Leader: true}, nil
}

func (r *recorder) Cluster(context.Context) (thriftapi.Cluster, error) {
	if r.platform == "" {
		return thriftapi.Cluster{}, nil
	}
	return thriftapi.Cluster{Supervisors: []thriftapi.SupervisorSummary{{Platform: r.platform}}}, nil
}

func (*recorder) Topologies(context.Context) ([]thriftapi.TopologySummary, error) { return nil, nil }
func (*recorder) BeginUpload(context.Context) (string, error)                     { return "upload", nil }
func (r *recorder) FinishUpload(context.Context, string) error                    { return r.upload.Close() }

func (r *recorder) UploadChunk(_ context.Context, _ string, chunk []byte) error {
	_, err := r.upload.Write(chunk)
	return err
}

func (r *recorder) Submit(_ context.Context, s thriftapi.Submission) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.submission = s
	return nil
}

// uploaded returns the executable for platform that r was sent, and whether the program's resources came with it.
func (r *recorder) uploaded(t *testing.T, platform string) (bundle.Executable, bool) {
	t.Helper()
	b, err := bundle.Open(r.upload.Name())
	must(t, err)
	defer b.Close()
	dir := t.TempDir()
	must(t, b.ExtractResources(dir))
	must(t, b.ExtractExecutable(platform, filepath.Join(dir, "main")))
	executable, err := bundle.Inspect(filepath.Join(dir, "main"))
	must(t, err)
	_, err = fs.Stat(os.DirFS(dir), "note.txt")
	return executable, err == nil
}

func TestOnlyTheTopologysOwnConfigurationIsSubmitted(t *testing.T) {
	t.Parallel()
	r := startRecorder(t, "")
	submitted := start(t, r.port, program, "own", "submit", "x").Expect(0, "Finished submitting topology: own")
	if strings.Contains(submitted.Output(), "Uploading") {
		t.Error("a progress bar was drawn with no terminal")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if got, want := fmt.Sprint(r.submission.Config), "map[from.definition:definition from.option:program from.program:program]"; got != want {
		t.Errorf("got %s; want %s", got, want)
	}
	if _, hasResources := r.uploaded(t, bundle.HostPlatform); !hasResources {
		t.Error("the program's resources were not uploaded")
	}
}

func TestGoRunUploadsAStaticProgram(t *testing.T) {
	t.Parallel()
	r := startRecorder(t, bundle.HostPlatform)
	start(t, r.port, "go", "run", "testdata/program/main.go", "own", "submit", "x").Expect(0)
	if executable, hasResources := r.uploaded(t, bundle.HostPlatform); executable.Dynamic || !hasResources {
		t.Errorf("uploaded %+v; with resources: %t", executable, hasResources)
	}
}

func TestAProgramThatCannotBeRebuiltIsUploadedAsItIs(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "program")
	start(t, testenv.FreePort(t), "go", "build", "-buildvcs=false", "-o", path, "./testdata/program").Expect(0)
	built, err := bundle.Inspect(path)
	must(t, err)
	if !built.Dynamic {
		t.Skip("go build links statically here")
	}
	r := startRecorder(t, bundle.HostPlatform)
	start(t, r.port, "env", "PATH=", path, "own", "submit", "x").Expect(0, "needs the go command", "linked dynamically")
	if executable, _ := r.uploaded(t, bundle.HostPlatform); !executable.Dynamic {
		t.Errorf("uploaded %+v", executable)
	}
}

func TestTheProgramIsRebuiltForTheSupervisorsPlatform(t *testing.T) {
	t.Parallel()
	platform := "linux/arm64"
	if platform == bundle.HostPlatform {
		platform = "linux/amd64"
	}
	r := startRecorder(t, platform)
	start(t, r.port, program, "own", "submit", "x").Expect(0, "Building the program")
	if executable, _ := r.uploaded(t, platform); executable.Platform != platform {
		t.Errorf("uploaded %+v", executable)
	}
}

func TestABundleThatNoSupervisorCanRunIsRefused(t *testing.T) {
	t.Parallel()
	r := startRecorder(t, "linux/s390x")
	start(t, r.port, program, "journal", "name", "--journal=x", "-c", "storm.jar="+program).Expect(1, "--platform linux/s390x")
	start(t, r.port, program, "journal", "name", "--journal=x", "-c", "storm.jar=missing").Expect(1, "storm.jar", "no such file")
}

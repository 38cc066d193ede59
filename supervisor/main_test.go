package supervisor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/renameio/v2"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/supervisor"
)

// The test binary also plays the supervisor, its workers and their children, each as a process of its own.
const (
	supervisorFlag = "--supervisor"
	childFlag      = "--child"
)

// A worker's topology.environment.
const (
	binaryVariable   = "TEST_BINARY"
	testPIDVariable  = "TEST_PID"
	livesDirVariable = "TEST_LIVES"
	traitsVariable   = "TEST_TRAITS"
)

// Traits of a worker. One with none holds its port, beats, prints, and stops when asked.
const (
	// fertile starts a child, in another process group, that inherits the port and ignores SIGTERM.
	fertile  = "fertile"
	stubborn = "stubborn"
	crashing = "crashing"
	// mute never touches its alive file.
	mute = "mute"
	// crowded has many goroutines that do nothing.
	crowded = "crowded"
	// recovering prints a panic that it has survived, and later exits with the status of a crash.
	recovering = "recovering"
	// rotating starts a new part of its log.
	rotating = "rotating"
)

// A life is what one worker process records as it starts.
type life struct {
	launch.Worker
	PID, ChildPID    int
	Resource, TmpDir string
}

func TestMain(m *testing.M) {
	var err error
	switch append(os.Args, "")[1] {
	case supervisorFlag:
		err = runSupervisor(os.Args[2])
	case launch.WorkerFlag:
		err = runWorker(os.Args[2])
	case childFlag:
		for testRuns() {
			time.Sleep(100 * time.Millisecond)
		}
	default:
		m.Run()
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// testRuns lets a process end by itself if the test has died without cleaning up.
func testRuns() bool {
	pid, _ := strconv.Atoi(os.Getenv(testPIDVariable))
	return pid > 0 && syscall.Kill(pid, 0) == nil
}

func runSupervisor(settings string) error {
	var conf config.Config
	if err := json.Unmarshal([]byte(settings), &conf); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	return supervisor.Run(ctx, conf, slog.New(slog.NewTextHandler(os.Stderr, nil)))
}

func has(trait string) bool { return strings.Contains(os.Getenv(traitsVariable), trait) }

func runWorker(contract string) error {
	ctx := context.Background()
	if has(stubborn) {
		signal.Ignore(syscall.SIGTERM)
	} else {
		var stop func()
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGTERM)
		defer stop()
	}
	worker, err := launch.ReadWorker(contract)
	if err != nil {
		return err
	}
	listener, err := network.Listen(ctx, worker.Node, worker.Port)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := recordLife(worker, listener.(*net.TCPListener)); err != nil {
		return err
	}
	if err := crashIfAsked(worker.LogFile); err != nil {
		return err
	}
	if has(crashing) {
		fmt.Fprint(os.Stderr, strings.Repeat("chatter\n", 1<<17), "the last straw\n")
		syscall.Exit(3)
	}
	for ctx.Err() == nil && testRuns() {
		if !has(mute) {
			_ = os.Chtimes(worker.AliveFile, time.Time{}, time.Now())
		}
		fmt.Println("tick")
		time.Sleep(config.WorkerHeartbeatInterval.Get(worker.Node))
	}
	fmt.Println("cleaned up")
	return nil
}

func recordLife(worker launch.Worker, listener *net.TCPListener) error {
	resource, err := os.ReadFile(filepath.Join(launch.ResourcesDir, resourceName))
	if err != nil {
		return err
	}
	record := life{Worker: worker, PID: os.Getpid(), Resource: string(resource), TmpDir: os.TempDir()}
	if has(fertile) {
		socket, err := listener.File()
		if err != nil {
			return err
		}
		child := exec.Command("sh", "-c", `trap "" TERM; exec "$0" `+childFlag, os.Getenv(binaryVariable))
		child.ExtraFiles, child.SysProcAttr = []*os.File{socket}, &syscall.SysProcAttr{Setpgid: true}
		if err := child.Start(); err != nil {
			return err
		}
		record.ChildPID = child.Process.Pid
	}
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	dir := os.Getenv(livesDirVariable)
	return renameio.WriteFile(filepath.Join(dir, fmt.Sprint(time.Now().UnixNano())), data, 0o600, renameio.WithTempDir(filepath.Dir(dir)))
}

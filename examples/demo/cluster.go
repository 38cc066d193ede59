package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/thriftapi"
)

const (
	supervisors  = 2
	slots        = 4
	pollInterval = 50 * time.Millisecond
	// patience is how long any one step may go without progress.
	patience = 2 * time.Minute
)

// A devCluster is a run of storm dev in a temporary folder, on free ports.
type devCluster struct {
	storm, dir   string
	nimbusPort   int
	releasePorts []func()

	process *os.Process
	exited  chan struct{}
	exitErr error // set once exited is closed
}

func startCluster(ctx context.Context, storm string) (*devCluster, error) {
	dir, err := os.MkdirTemp("", "gale-demo-")
	if err != nil {
		return nil, err
	}
	d := &devCluster{storm: storm, dir: dir, exited: make(chan struct{})}
	if err := d.start(ctx); err != nil {
		return nil, errors.Join(err, d.release())
	}
	return d, nil
}

func (d *devCluster) start(ctx context.Context) error {
	var ports []int
	for range 2 + slots {
		port, release, err := network.ReservePort(ctx)
		if err != nil {
			return err
		}
		ports, d.releasePorts = append(ports, port), append(d.releasePorts, release)
	}
	d.nimbusPort = ports[0]
	// This keeps the user's own storm.yaml, which may name a real cluster, out of this one.
	if err := os.WriteFile(d.configFile(), []byte("nimbus.seeds: [127.0.0.1]\n"), 0o600); err != nil {
		return err
	}
	log, err := os.Create(d.logFile())
	if err != nil {
		return err
	}
	defer log.Close()

	dev := d.command(context.WithoutCancel(ctx), "dev", "--dir", filepath.Join(d.dir, "cluster"),
		"-c", fmt.Sprintf("storm.zookeeper.port=%d", ports[1]),
		"-c", "supervisor.slots.ports="+jsonList(ports[2:]),
		"-c", "ui.port=0", "-c", "logviewer.port=0", "-c", "gale.nimbus.http.port=0",
		"-c", "task.heartbeat.frequency.secs=0.2")
	dev.Stdout, dev.Stderr = log, log
	launch.Own(dev)
	if err := dev.Start(); err != nil {
		return err
	}
	d.process = dev.Process
	go func() {
		d.exitErr = dev.Wait()
		close(d.exited)
	}()
	return nil
}

func jsonList(ports []int) string { return strings.ReplaceAll(fmt.Sprint(ports), " ", ",") }

func (d *devCluster) configFile() string { return filepath.Join(d.dir, "storm.yaml") }
func (d *devCluster) logFile() string    { return filepath.Join(d.dir, "dev.log") }

// command returns a storm command for this cluster.
func (d *devCluster) command(ctx context.Context, subcommand string, args ...string) *exec.Cmd {
	common := []string{subcommand, "--config", d.configFile(), "-c", fmt.Sprintf("nimbus.thrift.port=%d", d.nimbusPort)}
	command := exec.CommandContext(ctx, d.storm, append(common, args...)...)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	return command
}

// connect waits for all the supervisors: one that came after the submission would make workers move, and lose counts.
func (d *devCluster) connect(ctx context.Context) (nimbus *thriftapi.Client, err error) {
	err = poll(ctx, "the cluster to start", func() (bool, error) {
		select {
		case <-d.exited:
			return false, errors.New("the cluster did not start")
		default:
		}
		nimbus = dialIfComplete(ctx, config.Config{config.NimbusPort.Name: d.nimbusPort})
		return nimbus != nil, nil
	})
	return nimbus, err
}

func dialIfComplete(ctx context.Context, conf config.Config) *thriftapi.Client {
	nimbus, err := thriftapi.Dial(ctx, conf)
	if err != nil {
		return nil
	}
	if cluster, err := nimbus.Cluster(ctx); err != nil || len(cluster.Supervisors) < supervisors {
		_ = nimbus.Close()
		return nil
	}
	return nimbus
}

// stop returns once storm dev has stopped every daemon and worker, and their files are gone.
func (d *devCluster) stop() error {
	_ = d.process.Signal(syscall.SIGTERM) // it may have exited already
	<-d.exited
	var failure error
	if d.exitErr != nil {
		log, _ := os.ReadFile(d.logFile())
		failure = fmt.Errorf("storm dev failed: %w\n%s", d.exitErr, log)
	}
	return errors.Join(failure, d.release())
}

func (d *devCluster) release() error {
	for _, release := range d.releasePorts {
		release()
	}
	return os.RemoveAll(d.dir)
}

// poll calls done until it returns true or an error, for at most patience.
func poll(ctx context.Context, what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("gave up after %v waiting for %s", patience, what))
	defer cancel()
	for {
		if isDone, err := done(); isDone || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
}

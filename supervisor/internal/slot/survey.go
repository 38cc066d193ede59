package slot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/supervisor/internal/process"
)

// killTimeout is how long [Found.Stop] waits for SIGKILL to work.
const killTimeout = 10 * time.Second

// Found is a running worker or, with the zero Job, what a dead one has left running.
type Found struct {
	Job
	process.Session
	Port int
}

// Survey finds the processes of these folders, the workers oldest first.
//
// It asks the system, and knows a worker by its command line: so a lost record hides none, and a stale one accuses no
// stranger. The pid file only says where to look for the children of a worker that has died.
func (d Dirs) Survey(log *slog.Logger) ([]Found, error) {
	leaders, err := process.Leaders()
	if err != nil {
		return nil, fmt.Errorf("looking for running workers: %w", err)
	}
	var found []Found
	for _, leader := range leaders {
		if last := len(leader.Arguments) - 1; last > 1 && leader.Arguments[last-1] == launch.WorkerFlag {
			if port, job, ours := d.parseLaunchFile(leader.Arguments[last]); ours {
				found = append(found, Found{job, leader.Session, port})
			}
		}
	}
	ports, err := d.ports()
	for _, port := range ports {
		if pid := d.of(port).readPID(log); pid != 0 && !occupies(found, port) {
			if session, ours := process.Marked(pid, d.of(port).mark()); ours {
				found = append(found, Found{Session: session, Port: port})
			}
		}
	}
	return found, err
}

// Tidy removes the folders that none of found is using.
func (d Dirs) Tidy(found []Found, log *slog.Logger) error {
	ports, err := d.ports()
	for _, port := range ports {
		if !occupies(found, port) {
			d.of(port).remove(log)
		}
	}
	return err
}

// SupervisorID returns the id with which the workers of these folders were started, or "".
func (d Dirs) SupervisorID() string {
	ports, _ := d.ports()
	for _, port := range ports {
		job, found := d.jobOf(port)
		if !found {
			continue
		}
		if worker, err := launch.ReadWorker(d.of(port).launchFile(job)); err == nil {
			return worker.SupervisorID
		}
	}
	return ""
}

// jobOf returns the job that a port's working folder was made for.
func (d Dirs) jobOf(port int) (_ Job, found bool) {
	entries, _ := os.ReadDir(string(d.of(port)))
	for _, entry := range entries {
		if _, job, isLaunchFile := d.parseLaunchFile(d.of(port).path(entry.Name())); isLaunchFile {
			return job, true
		}
	}
	return Job{}, false
}

// ReportUnseenCrashes reports the workers that crashed while no supervisor ran. It knows them by the folders that they
// have left, so it must come before [Dirs.Tidy].
func (n *Node) ReportUnseenCrashes(running []Found) {
	ports, _ := n.Dirs.ports()
	for _, port := range ports {
		job, found := n.Dirs.jobOf(port)
		if !found || slices.ContainsFunc(running, func(f Found) bool { return f.Port == port && f.Job == job }) {
			continue
		}
		log := output{path: n.logPath(job, port)}
		if end := log.explain(process.Exit{}); end.crash != "" {
			n.Report(job.TopologyID, port, "the worker exited while no supervisor ran: "+end.crash, "")
		}
	}
}

func (d Dirs) ports() ([]int, error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var ports []int
	for _, entry := range entries {
		if port, err := strconv.Atoi(entry.Name()); err == nil {
			ports = append(ports, port)
		}
	}
	return ports, err
}

func occupies(found []Found, port int) bool {
	return slices.ContainsFunc(found, func(f Found) bool { return f.Port == port })
}

// Stop ends a worker that no slot looks after: SIGTERM, the grace unless ctx ends first, SIGKILL.
func (f Found) Stop(ctx context.Context, grace time.Duration) error {
	f.Signal(syscall.SIGTERM)
	patient, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	if _, err := f.Wait(patient); err == nil {
		return nil
	}
	f.Signal(syscall.SIGKILL)
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	if _, err := f.Wait(last); err != nil {
		return fmt.Errorf("the worker on port %d (pid %d), or a child of it, still runs %s after SIGKILL", f.Port, f.PID, killTimeout)
	}
	return nil
}

// LaunchFileOf reads the launch file that a running worker was started with.
func (d Dirs) LaunchFileOf(worker Found) (launch.Worker, error) {
	return launch.ReadWorker(d.of(worker.Port).launchFile(worker.Job))
}

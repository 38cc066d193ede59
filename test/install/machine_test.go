//go:build linux && install

package install

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/testenv"
)

// commandPatience allows for a command that compiles with a cold cache.
const commandPatience = 5 * time.Minute

// attempt returns all that a command printed.
func attempt(t *testing.T, command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), commandPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func run(t *testing.T, command ...string) string {
	t.Helper()
	output, err := attempt(t, command...)
	if err != nil {
		t.Fatalf("%.300s: %v\n%s", strings.Join(command, " "), err, output)
	}
	return output
}

// A machine has its own processes, network and copy of the root file system, and runs a real systemd.
type machine struct {
	*testing.T
	address  string
	pid      int
	powerOff func()
}

func boot(t *testing.T, address string) *machine {
	mounts := strings.Fields(run(t, "findmnt", "--noheadings", "--types", "cgroup2", "--output", "TARGET"))
	group, err := os.MkdirTemp(mounts[0], "gale-test-") //nolint:usetesting // it is a control group
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Eventually(t, group+" to empty", func() bool { return removeGroup(group) == nil }) })
	folder, err := os.Open(group)
	testenv.Must(t, err)
	defer folder.Close()

	first := exec.Command("unshare", "--mount", "--cgroup", "testdata/boot", t.TempDir())
	first.Stdout, first.Stderr = t.Output(), t.Output()
	first.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		UseCgroupFD: true, CgroupFD: int(folder.Fd()), Pdeathsig: syscall.SIGKILL,
	}
	testenv.Must(t, first.Start())
	m := &machine{t, address, first.Process.Pid, sync.OnceFunc(func() {
		_ = first.Process.Kill()
		_ = first.Wait()
	})}
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := m.attempt("journalctl --no-pager --lines 60; tail -n 15 /var/log/storm/*/*/*/worker.log")
			t.Logf("%s:\n%s", address, journal)
		}
		m.powerOff()
	})
	testenv.Eventually(t, address+" to boot", func() bool {
		// Until then, a command would run on the real root file system.
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", m.pid)); string(name) != "systemd\n" {
			return false
		}
		_, err := m.attempt("systemctl is-active multi-user.target systemd-journald && ip link set lo up")
		return err == nil
	})
	return m
}

func removeGroup(group string) error {
	var groups []string
	_ = filepath.WalkDir(group, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			groups = append(groups, path)
		}
		return nil
	})
	var err error
	for _, path := range slices.Backward(groups) {
		err = os.Remove(path)
	}
	return err
}

// shell returns the command line that runs a script on m, as root.
func (m *machine) shell() []string {
	return []string{"nsenter", "--all", "--target", fmt.Sprint(m.pid), "env", "-i", "HOME=/root", "PATH=/usr/sbin:/usr/bin", "sh", "-ec"}
}

func (m *machine) attempt(script string) (string, error) {
	return attempt(m.T, append(m.shell(), script)...)
}

func (m *machine) run(script string) string {
	m.Helper()
	return run(m.T, append(m.shell(), script)...)
}

// path is how a file of m's is reached from outside.
func (m *machine) path(name string) string { return fmt.Sprintf("/proc/%d/root%s", m.pid, name) }

// A workstation is the operator's machine: a folder, and a network that has only the machines on it.
type workstation struct {
	*testing.T
	dir string
	pid int
}

// wire also gives the workstation an ssh and an scp that lead to the machines.
func wire(t *testing.T, machines []*machine) workstation {
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	testenv.Must(t, holder.Start())
	t.Cleanup(func() {
		_ = holder.Process.Kill()
		_ = holder.Wait()
	})
	w := workstation{t, t.TempDir(), holder.Process.Pid}
	w.run("ip link set lo up; ip link add lan up type bridge; ip address add 10.0.0.1/24 dev lan; mkdir bin; ln -s " + dist + " dist")
	ssh := []byte("#!/bin/sh\nhost=$1; shift\ncase $host in\n")
	for i, m := range machines {
		w.run(fmt.Sprintf("ip link add cable%d up master lan type veth peer name eth0 netns %d", i, m.pid))
		m.run("ip link set eth0 up; ip address add " + m.address + "/24 dev eth0")
		ssh = fmt.Appendf(ssh, "root@%s) exec %s \"$*\";;\n", m.address, strings.Join(m.shell(), " "))
	}
	testenv.Must(t, os.WriteFile(filepath.Join(w.dir, "bin", "ssh"), append(ssh, "esac\nexit 255\n"...), 0o700))
	testenv.Must(t, os.WriteFile(filepath.Join(w.dir, "bin", "scp"), []byte(`#!/bin/sh`+"\n"+`ssh "${2%%:*}" "cat >${2#*:}" <"$1"`), 0o700))
	return w
}

func (w workstation) shell(script string) []string {
	return []string{
		"nsenter", "--net", "--target", fmt.Sprint(w.pid), "env", "-i", "-C", w.dir, "HOME=" + w.dir,
		fmt.Sprintf("PATH=%s/bin:%[1]s/gale/bin:/usr/sbin:/usr/bin", w.dir), "sh", "-ec", script,
	}
}

func (w workstation) attempt(script string) (string, error) { return attempt(w.T, w.shell(script)...) }

func (w workstation) run(script string) string {
	w.Helper()
	return run(w.T, w.shell(script)...)
}

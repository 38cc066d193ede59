package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// diskBytes is far more than a host needs. A tmpfs takes memory only for what is in it.
const diskBytes = 2 << 30

// A host is a make-believe machine: a network namespace, a disk, and at most one daemon.
type host struct {
	name, namespace, address string
	// dir is where the disk is mounted.
	dir     string
	command []string

	daemon  *os.Process
	started time.Time
	// running ends when the daemon has, with how it ended as the cause.
	running context.Context
}

func (h *host) path(name string) string { return filepath.Join(h.dir, name) }

func (h *host) create(ctx context.Context) error {
	if err := os.MkdirAll(h.dir, 0o750); err != nil {
		return err
	}
	if err := execute(ctx, "", "mount", "-t", "tmpfs", "-o", fmt.Sprint("size=", diskBytes), "tmpfs", h.dir); err != nil {
		return err
	}
	return h.connect(ctx)
}

// start launches the daemon, and does not wait for it to serve.
func (h *host) start() error {
	output, err := os.OpenFile(h.path("daemon.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	command := h.inside(h.command...)
	daemon := exec.Command(command[0], command[1:]...)
	daemon.Dir, daemon.Stdout, daemon.Stderr = h.dir, output, output
	h.started = time.Now()
	if err := daemon.Start(); err != nil {
		return err
	}
	running, ended := context.WithCancelCause(context.Background())
	h.daemon, h.running = daemon.Process, running
	go func() {
		_ = daemon.Wait()
		ended(fmt.Errorf("the daemon on %s ended: %v", h.name, daemon.ProcessState))
	}()
	return nil
}

// fillDisk leaves no room on the disk until the returned function is called. Deleting files meanwhile frees nothing,
// as on a disk with snapshots.
func (h *host) fillDisk(ctx context.Context) (free func() error, err error) {
	const slack = 1 << 20
	filler := h.path("filler")
	if err := linkAll(h.dir, filler); err != nil {
		return nil, err
	}
	resize := func(bytes uint64) error {
		return execute(ctx, "", "mount", "-o", fmt.Sprint("remount,size=", bytes), h.dir)
	}
	var disk syscall.Statfs_t
	if err := syscall.Statfs(h.dir, &disk); err != nil {
		return nil, err
	}
	// Shrinking the disk saves the writing.
	if err := resize((disk.Blocks-disk.Bfree)*uint64(disk.Bsize) + slack); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(filler, "zeros"), make([]byte, 2*slack), 0o600); !errors.Is(err, syscall.ENOSPC) {
		return nil, errors.Join(errors.New("the disk did not fill"), err)
	}
	return func() error { return errors.Join(resize(diskBytes), os.RemoveAll(filler)) }, nil
}

// linkAll gives each file in dir a second name, in the new folder links.
func linkAll(dir, links string) error {
	var files []string
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry.Type().IsRegular() {
			files = append(files, path)
		}
		return nil // what cannot be read has just been deleted
	})
	err := os.Mkdir(links, 0o750)
	for i, file := range files {
		if linkErr := os.Link(file, filepath.Join(links, strconv.Itoa(i))); !errors.Is(linkErr, fs.ErrNotExist) {
			err = errors.Join(err, linkErr)
		}
	}
	return err
}

package main

import (
	"os"

	"golang.org/x/sys/unix"
)

func growPipe(pipe *os.File) error {
	_, err := unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, pipeBytes)
	return err
}

func unreadBytes(pipe *os.File) (int, error) {
	unread, err := unix.IoctlGetUint32(int(pipe.Fd()), unix.TIOCINQ)
	return int(unread), err
}

//go:build !linux

package main

import (
	"errors"
	"os"
)

var errNeedsLinux = errors.New("the benchmark runs only on Linux")

func growPipe(*os.File) error { return errNeedsLinux }

func unreadBytes(*os.File) (int, error) { return 0, errNeedsLinux }

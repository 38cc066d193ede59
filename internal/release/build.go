package release

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
)

// stamp is set by the linker, to one value for all the platforms of a release.
var stamp string

// Build names the code of this process: two with the same name can be workers of one topology. It is the packages'
// stamp, or the checksum of a downloaded module, which are the same on every platform. Otherwise it is the SHA-256 of
// the executable.
var Build = sync.OnceValues(func() (string, error) {
	if stamp != "" {
		return stamp, nil
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Sum != "" {
		return info.Main.Sum, nil
	}
	path, err := Executable()
	if err != nil {
		return "", err
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("reading this program, to tell its build: %w", err)
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%.12x", hash.Sum(nil)), err
})

// Executable returns a path that runs this process's program. On Linux it does so even after an upgrade has replaced
// the file.
func Executable() (string, error) {
	const self = "/proc/self/exe"
	path, err := os.Executable()
	running, statErr := os.Stat(self)
	if statErr != nil {
		return path, err
	}
	installed, _ := os.Stat(path)
	if os.SameFile(running, installed) {
		return path, nil // which gives the process its usual name
	}
	return self, nil
}

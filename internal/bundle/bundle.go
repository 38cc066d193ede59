// Package bundle reads and writes what Gale has in place of a jar. A bundle is a zip of:
//
//	gale.json                the [Manifest]
//	bin/{GOOS}/{GOARCH}/main the program, once for each platform
//	resources/               files that are unpacked for the worker
package bundle

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
)

// Version is the newest format that this code reads, and the one that it writes.
const Version = 1

// The limits of a bundle.
const (
	MaxBytes         = 2 << 30
	MaxUnpackedBytes = 8 << 30
	MaxFiles         = 200_000
	maxManifestBytes = 64 << 10
)

// HostPlatform is the GOOS/GOARCH of this process.
const HostPlatform = runtime.GOOS + "/" + runtime.GOARCH

// LikelyPlatforms are those to build for when no supervisor has named its own: this machine's, and Linux on its processor.
func LikelyPlatforms() []string { return distinct([]string{HostPlatform, "linux/" + runtime.GOARCH}) }

const (
	manifestName    = "gale.json"
	resourcesPrefix = launch.ResourcesDir + "/"
)

var platformForm = regexp.MustCompile(`^[a-z0-9]+/[a-z0-9]+$`)

func executableName(platform string) string { return "bin/" + platform + "/main" }

// A Manifest describes a bundle. It only ever gains fields.
type Manifest struct {
	Version int `json:"version"`
	// LaunchVersion is the [launch.Version] that the program was built with. Whoever starts it must speak that one.
	LaunchVersion int `json:"launch_version"`
	// Platforms are the GOOS/GOARCH pairs that have an executable.
	Platforms []string `json:"platforms"`
}

// A Bundle is an open bundle whose layout has been checked.
type Bundle struct {
	// Manifest is zero for a plain zip or jar, which is of use only to a topology without Go components.
	Manifest
	archive *zip.ReadCloser
}

// Open opens the bundle at path, and refuses one that is malformed, too large or too new.
// Whether it holds a program is for [Bundle.CheckRunsOn] to say.
func Open(path string) (*Bundle, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Size() > MaxBytes {
		return nil, fmt.Errorf("the bundle is %d bytes, over the limit of %d GiB", info.Size(), MaxBytes>>30)
	}
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil, fmt.Errorf("not a bundle, or one that was cut short (%w): make one with `storm bundle`", err)
	}
	b := &Bundle{archive: archive}
	err = b.checkEntries()
	if err == nil {
		err = b.readManifest()
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Close releases the file.
func (b *Bundle) Close() error { return b.archive.Close() }

// Files returns all that the bundle holds, until it is closed.
func (b *Bundle) Files() fs.FS { return b.archive }

// UnpackedBytes is the size of all its files.
func (b *Bundle) UnpackedBytes() (size int64) {
	for _, file := range b.archive.File {
		size += int64(file.UncompressedSize64)
	}
	return size
}

// Has reports whether the bundle holds an executable for platform.
func (b *Bundle) Has(platform string) bool { return slices.Contains(b.Platforms, platform) }

// CheckRunsOn refuses a bundle whose program runs on none of platforms, naming the command that builds the right one.
// With no platforms, as when no supervisor has registered, any program passes.
func (b *Bundle) CheckRunsOn(platforms ...string) error {
	switch {
	case len(b.Platforms) == 0 && slices.ContainsFunc(b.archive.File, isJVMFile):
		return errors.New("this is a JVM jar, and Gale runs no JVM code: write the topology in Go, and give its package folder or executable")
	case len(b.Platforms) == 0:
		return errors.New("the bundle holds no Go program: make one with `storm bundle PACKAGE_FOLDER`")
	case len(platforms) == 0 || slices.ContainsFunc(platforms, b.Has):
		return nil
	}
	wanted := distinct(platforms)
	return fmt.Errorf("the bundle is built for %s, but has to run on %s: build it with `storm bundle PACKAGE_FOLDER --platform %s`",
		strings.Join(b.Platforms, " and "), strings.Join(wanted, " or "), strings.Join(wanted, ","))
}

func distinct(platforms []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(platforms)))
}

func isJVMFile(file *zip.File) bool {
	return file.Name == "META-INF/MANIFEST.MF" || strings.HasSuffix(file.Name, ".class")
}

// checkEntries can trust the stated sizes, since archive/zip fails a read that passes them.
func (b *Bundle) checkEntries() error {
	if len(b.archive.File) > MaxFiles {
		return fmt.Errorf("the bundle holds %d files, over the limit of %d", len(b.archive.File), MaxFiles)
	}
	room := uint64(MaxUnpackedBytes)
	for _, file := range b.archive.File {
		if file.UncompressedSize64 > room {
			return fmt.Errorf("the bundle unpacks to more than the limit of %d GiB (%s)", MaxUnpackedBytes>>30, config.MaxUnpackedMB.Name)
		}
		room -= file.UncompressedSize64
		if name, isResource := resourceName(file); isResource && !filepath.IsLocal(name) {
			return fmt.Errorf("the bundle's entry %q leads out of %s", file.Name, resourcesPrefix)
		} else if isResource && !file.Mode().IsRegular() && !file.Mode().IsDir() {
			return fmt.Errorf("the bundle's entry %q is a link or a device: only files and folders are unpacked", file.Name)
		}
	}
	return nil
}

// resourceName returns the path of an entry below resources/.
func resourceName(file *zip.File) (string, bool) {
	name, isResource := strings.CutPrefix(file.Name, resourcesPrefix)
	return name, isResource && name != ""
}

func (b *Bundle) readManifest() error {
	file, err := b.archive.Open(manifestName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		defer file.Close()
		err = json.NewDecoder(io.LimitReader(file, maxManifestBytes)).Decode(&b.Manifest)
	}
	switch {
	case b.Version > Version || b.LaunchVersion > launch.Version:
		return fmt.Errorf("the bundle is too new: it has format %d and launch version %d, and this Gale knows up to %d and %d. "+
			"Upgrade Gale, or build the bundle with this version", b.Version, b.LaunchVersion, Version, launch.Version)
	case err != nil:
		return fmt.Errorf("the bundle's %s is damaged: %w", manifestName, err)
	case b.Version < 1 || b.LaunchVersion < 1:
		return fmt.Errorf("the bundle's %s lacks its versions", manifestName)
	}
	for _, platform := range b.Platforms {
		if info, err := fs.Stat(b.archive, executableName(platform)); err != nil || !info.Mode().IsRegular() {
			return fmt.Errorf("the bundle's %s lists %q, but there is no such executable", manifestName, platform)
		}
	}
	return nil
}

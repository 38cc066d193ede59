// Image packs executables that are already built into an OCI image, with no container runtime and no registry.
// deploy/dist runs it. It is a module of its own, so that no topology's go.mod has its libraries.
//
//	go run -C deploy/image . --version V --out FILE --zones FILE --sample FILE ARCH=FOLDER...
//
// Each FOLDER has storm and examples for Linux on that ARCH. The same files always give the same archive.
package main

import (
	"archive/tar"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

func main() {
	var r recipe
	out := flag.String("out", "", "write the archive to `FILE`")
	flag.StringVar(&r.version, "version", "", "the image's `TAG`")
	flag.StringVar(&r.zones, "zones", "", "Go's zoneinfo.zip, as a `FILE`")
	flag.StringVar(&r.sample, "sample", "", "a text `FILE` for the word count")
	flag.Parse()
	if *out == "" || r.version == "" || flag.NArg() == 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := build(r, flag.Args(), *out); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func build(r recipe, platforms []string, out string) error {
	var index v1.ImageIndex = empty.Index
	for _, platform := range platforms {
		arch, folder, isPair := strings.Cut(platform, "=")
		if !isPair {
			return fmt.Errorf("write ARCH=FOLDER, and not %q", platform)
		}
		image, err := r.image(arch, folder)
		if err != nil {
			return fmt.Errorf("the image for %s: %w", arch, err)
		}
		descriptor := v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: descriptor})
	}

	scratch, err := os.MkdirTemp("", "gale-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	folder, err := layout.Write(scratch, empty.Index)
	if err != nil {
		return err
	}
	// Podman and skopeo read the first name, and containerd and Docker the second.
	err = folder.AppendIndex(index, layout.WithAnnotations(map[string]string{
		"org.opencontainers.image.ref.name": "localhost/gale:" + r.version,
		"io.containerd.image.name":          "localhost/gale:" + r.version,
	}))
	if err != nil {
		return err
	}
	return archive(os.DirFS(scratch), out)
}

// archive writes a folder's files as a tar, without their owners and times.
func archive(folder fs.FS, out string) error {
	file, err := os.Create(out)
	if err != nil {
		return err
	}
	writer := tar.NewWriter(file)
	err = fs.WalkDir(folder, ".", func(path string, found fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		if found.IsDir() {
			return entry{path: path + "/", mode: 0o755}.write(writer)
		}
		content, err := fs.ReadFile(folder, path)
		if err != nil {
			return err
		}
		return entry{path: path, mode: 0o644, content: content}.write(writer)
	})
	return errors.Join(err, writer.Close(), file.Close())
}

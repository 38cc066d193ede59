package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	// user is the id of the user and the group storm. The image names it by number, which Kubernetes can check.
	user = 65532
	// home is the working folder, so storm.local.dir and storm.log.dir are below it unless they are set.
	home      = "/var/lib/storm"
	zonesPath = "/usr/share/gale/zoneinfo.zip"
)

// A recipe has what the images of all platforms share.
type recipe struct {
	version string
	// zones and sample are paths of files.
	zones, sample string
}

// image has two layers: the files that every platform has, and the executables in folder.
func (r recipe) image(arch, folder string) (v1.Image, error) {
	system, err := r.systemLayer()
	if err != nil {
		return nil, err
	}
	programs, err := programLayer(folder)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}, Created: v1.Time{Time: time.Unix(0, 0).UTC()},
		Config: v1.Config{
			User:       fmt.Sprintf("%d:%d", user, user),
			Entrypoint: []string{"/usr/bin/storm"},
			WorkingDir: home,
			Env:        []string{"PATH=/usr/bin", "HOME=" + home, "ZONEINFO=" + zonesPath},
			Labels:     map[string]string{"org.opencontainers.image.title": "Gale", "org.opencontainers.image.version": r.version},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, system, programs)
}

func (r recipe) systemLayer() (v1.Layer, error) {
	zones, zonesErr := os.ReadFile(r.zones)
	sample, sampleErr := os.ReadFile(r.sample)
	if err := errors.Join(zonesErr, sampleErr); err != nil {
		return nil, err
	}
	var entries []entry
	for folder := range strings.FieldsSeq("etc/ etc/ssl/ etc/ssl/certs/ etc/storm/ usr/ usr/share/ usr/share/gale/ var/ var/lib/") {
		entries = append(entries, entry{path: folder, mode: 0o755})
	}
	passwd := fmt.Appendf(nil, "root:x:0:0::/:/sbin/nologin\nstorm:x:%d:%d::%s:/sbin/nologin\n", user, user, home)
	return layerOf(append(entries,
		entry{path: "tmp/", mode: 0o1777},
		entry{path: home + "/", mode: 0o750, owner: user},
		entry{path: "etc/passwd", mode: 0o644, content: passwd},
		entry{path: "etc/group", mode: 0o644, content: fmt.Appendf(nil, "root:x:0:\nstorm:x:%d:\n", user)},
		entry{path: "etc/ssl/certs/ca-certificates.crt", mode: 0o644, content: publicAuthorities()},
		entry{path: zonesPath, mode: 0o644, content: zones},
		entry{path: "usr/share/gale/sample.txt", mode: 0o644, content: sample},
	))
}

// programLayer puts the executables where the Debian package has them.
func programLayer(folder string) (v1.Layer, error) {
	storm, stormErr := os.ReadFile(filepath.Join(folder, "storm"))
	examples, examplesErr := os.ReadFile(filepath.Join(folder, "examples"))
	if err := errors.Join(stormErr, examplesErr); err != nil {
		return nil, err
	}
	var entries []entry
	for folder := range strings.FieldsSeq("usr/ usr/bin/ usr/lib/ usr/lib/gale/") {
		entries = append(entries, entry{path: folder, mode: 0o755})
	}
	return layerOf(append(entries,
		entry{path: "usr/bin/storm", mode: 0o755, content: storm},
		entry{path: "usr/lib/gale/examples", mode: 0o755, content: examples},
	))
}

// publicAuthorities returns Mozilla's roots as PEM, which cannot express the limits that a few of them have.
func publicAuthorities() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

// An entry is a file, or a folder if its path ends with a slash.
type entry struct {
	path    string
	mode    int64
	owner   int
	content []byte
}

func (e entry) write(to *tar.Writer) error {
	err := to.WriteHeader(&tar.Header{
		Name: strings.TrimPrefix(e.path, "/"), Mode: e.mode, Uid: e.owner, Gid: e.owner,
		Size: int64(len(e.content)), ModTime: time.Unix(0, 0),
	})
	if err != nil {
		return err
	}
	_, err = to.Write(e.content)
	return err
}

func layerOf(entries []entry) (v1.Layer, error) {
	var plain bytes.Buffer
	writer := tar.NewWriter(&plain)
	for _, e := range entries {
		if err := e.write(writer); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(plain.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}

//go:build linux && install

package install

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

// An image is a root file system, and how to start a container on it.
type image struct {
	root       string
	User       string
	Entrypoint []string
	Env        []string
	WorkingDir string
}

func readJSON(t *testing.T, path string, into any) {
	t.Helper()
	text, err := os.ReadFile(path)
	testenv.Must(t, err)
	testenv.Must(t, json.Unmarshal(text, into))
}

// unpackImage reads the archive in dist as the OCI specification says, without the library that wrote it. It returns the
// image's name too.
func unpackImage(t *testing.T) (string, image) {
	layout, root := t.TempDir(), t.TempDir()
	run(t, "tar", "-xf", strings.TrimSpace(run(t, "find", dist, "-name", "*-oci.tar")), "-C", layout)
	type descriptor struct {
		Digest      string
		Annotations map[string]string
		Platform    struct{ OS, Architecture string }
	}
	blob := func(d descriptor) string {
		path := filepath.Join(layout, "blobs", strings.Replace(d.Digest, ":", "/", 1))
		mentions(t, "sha256:"+run(t, "sha256sum", path), d.Digest+" ")
		return path
	}

	var tags, platforms struct{ Manifests []descriptor }
	readJSON(t, filepath.Join(layout, "index.json"), &tags)
	readJSON(t, blob(tags.Manifests[0]), &platforms)
	if platform := platforms.Manifests[0].Platform; platform.OS != "linux" || platform.Architecture != "amd64" {
		t.Fatalf("the image is for %v", platform)
	}
	var manifest struct {
		Config descriptor
		Layers []descriptor
	}
	readJSON(t, blob(platforms.Manifests[0]), &manifest)
	for _, layer := range manifest.Layers {
		run(t, "tar", "--numeric-owner", "-xpzf", blob(layer), "-C", root)
	}
	testenv.Must(t, os.Chmod(root, 0o755))
	settings := struct{ Config image }{image{root: root}}
	readJSON(t, blob(manifest.Config), &settings)
	return tags.Manifests[0].Annotations["org.opencontainers.image.ref.name"], settings.Config
}

// debianZooKeeper stands in for ZooKeeper's own image, which a test cannot pull. Its root is empty but for links, and
// [hostFolders] are mounted in it.
func debianZooKeeper(t *testing.T) image {
	root := t.TempDir()
	testenv.Must(t, os.Chmod(root, 0o755))
	for _, name := range []string{"bin", "lib", "lib64"} {
		testenv.Must(t, os.Symlink("usr/"+name, filepath.Join(root, name)))
	}
	// Debian's script leaves out the logger, and part of what TLS needs. The other flags make the JVM start sooner.
	const jars = "/usr/share/java/"
	classPath := jars + "zookeeper.jar:" + jars + "slf4j-simple.jar:" + jars + "netty-codec.jar:" + jars + "netty-resolver.jar"
	return image{root: root, WorkingDir: "/", Env: []string{
		"PATH=/usr/share/zookeeper/bin:/usr/bin",
		"SERVER_JVMFLAGS=-cp " + classPath + " -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
	}}
}

// hostFolders are those of this machine that Debian's ZooKeeper needs.
func hostFolders() []string {
	java, _ := filepath.Glob("/etc/java-*") // the pattern is well formed
	return append(java, "/usr", "/etc/alternatives", "/etc/zookeeper")
}

//go:build linux && install

package install

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/galestream/gale/internal/testenv"
)

const manifestsDir = "../../deploy/kubernetes"

// An object has those fields of a ConfigMap, a Service or a workload that decide how a pod runs and is found.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Replicas    int
		ServiceName string `yaml:"serviceName"`
		ClusterIP   string `yaml:"clusterIP"`
		// Publishes says that the pods have names before they are ready.
		Publishes bool `yaml:"publishNotReadyAddresses"`
		Selector  map[string]any
		Template  struct {
			Metadata struct{ Labels map[string]any }
			Spec     podSpec
		}
		Claims []struct{ Metadata struct{ Name string } } `yaml:"volumeClaimTemplates"`
	}
}

type podSpec struct {
	Security struct {
		User    int `yaml:"runAsUser"`
		Group   int `yaml:"runAsGroup"`
		FSGroup int `yaml:"fsGroup"`
	} `yaml:"securityContext"`
	Containers []containerSpec
	Volumes    []volume
}

type containerSpec struct {
	Image         string
	Command, Args []string
	EnvFrom       []struct {
		ConfigMap struct{ Name string } `yaml:"configMapRef"`
	} `yaml:"envFrom"`
	Env []struct {
		Name, Value string
		From        struct {
			Field struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
			Secret struct{ Name, Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Readiness probe `yaml:"readinessProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Mounts    []struct {
		Name     string
		Path     string `yaml:"mountPath"`
		ReadOnly bool   `yaml:"readOnly"`
	} `yaml:"volumeMounts"`
	Security struct {
		ReadOnlyRoot bool `yaml:"readOnlyRootFilesystem"`
	} `yaml:"securityContext"`
}

type probe struct{ Exec struct{ Command []string } }

type volume struct {
	Name   string
	Secret *struct {
		Name string `yaml:"secretName"`
		Mode uint32 `yaml:"defaultMode"`
	}
	ConfigMap *struct{ Name string } `yaml:"configMap"`
}

type manifests []object

// readManifests returns the objects of the cluster, and of the Job that submits the word count.
func readManifests(t *testing.T) (all manifests) {
	text, err := os.ReadFile(filepath.Join(manifestsDir, "kustomization.yaml"))
	testenv.Must(t, err)
	var kustomization struct{ Resources []string }
	testenv.Must(t, yaml.Unmarshal(text, &kustomization))
	for _, file := range append(kustomization.Resources, "wordcount.yaml") {
		text, err := os.ReadFile(filepath.Join(manifestsDir, file))
		testenv.Must(t, err)
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		for {
			var o object
			err := decoder.Decode(&o)
			if errors.Is(err, io.EOF) {
				break
			}
			testenv.Must(t, err)
			all = append(all, o)
		}
	}
	return all
}

func (m manifests) find(t *testing.T, kind, name string) object {
	t.Helper()
	i := slices.IndexFunc(m, func(o object) bool { return o.Kind == kind && o.Metadata.Name == name })
	if i < 0 {
		t.Fatalf("the manifests have no %s called %q", kind, name)
	}
	return m[i]
}

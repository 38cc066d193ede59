//go:build linux && install

package install

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

// A kubelet runs the pods of the manifests under runc, on a network that has nothing else on it.
type kubelet struct {
	workstation
	manifests manifests
	images    map[string]image
	// pods are by name, and have all but the Job's.
	pods map[string]*pod
	// addresses counts those that have been given out. None is used twice.
	addresses int
}

// A pod has one container.
type pod struct {
	*testing.T
	kubelet  *kubelet
	name     string
	workload object
	// dir has the bundle for runc, and a folder for each volume.
	dir string
	// names are those that DNS would give the address.
	names   []string
	address string
	// network is a process that holds the pod's network.
	network int
	running *testenv.Command
}

// newKubelet makes the secrets as the manual says, and gives each pod an address. It starts none.
func newKubelet(t *testing.T) *kubelet {
	name, gale := unpackImage(t)
	k := &kubelet{workstation: wire(t, nil), manifests: readManifests(t), pods: map[string]*pod{}}
	k.images = map[string]image{name: gale, zooKeeperImage: debianZooKeeper(t)}
	run(t, "cp", "testdata/kubectl", filepath.Join(gale.root, "usr/bin/storm"), filepath.Join(k.dir, "bin"))
	k.run(manualScript(t, "../../docs/containers.md"))

	for _, workload := range k.manifests {
		for i := range workload.Spec.Replicas {
			p := k.newPod(workload, i)
			k.pods[p.name] = p
			p.connect()
		}
	}
	return k
}

const zooKeeperImage = "docker.io/library/zookeeper:3.8"

// manualScript returns a page's one block of sh.
func manualScript(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	testenv.Must(t, err)
	_, rest, _ := strings.Cut(string(text), "```sh\n")
	script, _, _ := strings.Cut(rest, "```")
	return script
}

func (k *kubelet) newPod(workload object, ordinal int) *pod {
	p := &pod{T: k.T, kubelet: k, name: fmt.Sprint(workload.Metadata.Name, "-", ordinal), workload: workload, dir: k.TempDir()}
	if workload.Kind == "Job" {
		return p
	}
	service := k.manifests.find(k.T, "Service", cmp.Or(workload.Spec.ServiceName, workload.Metadata.Name))
	if !reflect.DeepEqual(service.Spec.Selector, workload.Spec.Template.Metadata.Labels) {
		k.Fatalf("the service %s does not select %s", service.Metadata.Name, p.name)
	}
	domain := service.Metadata.Name + ".gale.svc"
	p.names = []string{domain}
	if workload.Kind == "StatefulSet" && service.Spec.ClusterIP == "None" && service.Spec.Publishes {
		p.names = append(p.names, p.name+"."+domain)
	}
	return p
}

// connect gives the pod a new network and a new address, and tells all pods.
func (p *pod) connect() {
	k := p.kubelet
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	testenv.Must(p, holder.Start())
	p.Cleanup(func() {
		_ = holder.Process.Kill()
		_ = holder.Wait()
	})
	k.addresses++
	p.network, p.address = holder.Process.Pid, fmt.Sprint("10.0.0.", 10+k.addresses)
	k.run(fmt.Sprintf(`ip link add cable%d up master lan type veth peer name eth0 netns %d
		nsenter --net --target %[2]d sh -ec 'ip link set lo up; ip link set eth0 up; ip address add %s/24 dev eth0'`,
		k.addresses, p.network, p.address))

	hosts := []byte("127.0.0.1 localhost\n")
	for _, other := range k.pods {
		hosts = fmt.Appendf(hosts, "%s %s %s\n", other.address, strings.Join(other.names, " "), other.name)
	}
	testenv.Must(p, os.WriteFile(filepath.Join(k.dir, "hosts"), hosts, 0o644))
}

func (p *pod) container() containerSpec { return p.workload.Spec.Template.Spec.Containers[0] }

// environment is the image's, then that of the ConfigMaps, then the container's own.
func (p *pod) environment(of image) []string {
	environment := slices.Clone(of.Env)
	for _, source := range p.container().EnvFrom {
		for name, value := range p.kubelet.manifests.find(p.T, "ConfigMap", source.ConfigMap.Name).Data {
			environment = append(environment, name+"="+value)
		}
	}
	for _, variable := range p.container().Env {
		value := variable.Value
		for _, earlier := range environment {
			name, itsValue, _ := strings.Cut(earlier, "=")
			value = strings.ReplaceAll(value, "$("+name+")", itsValue)
		}
		if variable.From.Field.Path == "metadata.name" {
			value = p.name
		}
		if secret := variable.From.Secret; secret.Name != "" {
			value = p.kubelet.run("cat secrets/" + secret.Name + "/" + secret.Key)
		}
		environment = append(environment, variable.Name+"="+value)
	}
	return environment
}

// volume returns the folder of one. As in Kubernetes, it is root's, and only the pod's fsGroup lets the container in.
func (p *pod) volume(name string) string {
	spec, folder := p.workload.Spec.Template.Spec, filepath.Join(p.dir, name)
	testenv.Must(p, os.MkdirAll(folder, 0o700))
	i := slices.IndexFunc(spec.Volumes, func(v volume) bool { return v.Name == name })
	switch {
	case i < 0 && (len(p.workload.Spec.Claims) == 0 || p.workload.Spec.Claims[0].Metadata.Name != name):
		p.Fatalf("%s mounts %q, which is neither a volume nor a claim", p.name, name)
	case i >= 0 && spec.Volumes[i].Secret != nil:
		secret := spec.Volumes[i].Secret
		p.kubelet.run(fmt.Sprintf("install -g %d -m %o secrets/%s/* %s", spec.Security.FSGroup, secret.Mode, secret.Name, folder))
	case i >= 0 && spec.Volumes[i].ConfigMap != nil:
		for file, text := range p.kubelet.manifests.find(p.T, "ConfigMap", spec.Volumes[i].ConfigMap.Name).Data {
			testenv.Must(p, os.WriteFile(filepath.Join(folder, file), []byte(text), 0o644))
		}
	}
	testenv.Must(p, os.Chown(folder, 0, spec.Security.FSGroup))
	testenv.Must(p, os.Chmod(folder, os.ModeSetgid|0o770))
	return folder
}

type fields = map[string]any

func (p *pod) mounts() []fields {
	bind := func(source, destination string, isReadOnly bool) fields {
		access := map[bool]string{true: "ro", false: "rw"}[isReadOnly]
		return fields{"type": "bind", "source": source, "destination": destination, "options": []string{"bind", access}}
	}
	mounts := []fields{
		{"type": "proc", "source": "proc", "destination": "/proc"},
		{"type": "tmpfs", "source": "tmpfs", "destination": "/dev", "options": []string{"mode=755"}},
		bind(filepath.Join(p.kubelet.dir, "hosts"), "/etc/hosts", true),
	}
	if p.container().Image == zooKeeperImage {
		for _, folder := range hostFolders() {
			mounts = append(mounts, bind(folder, folder, true))
		}
	}
	for _, mount := range p.container().Mounts {
		mounts = append(mounts, bind(p.volume(mount.Name), mount.Path, mount.ReadOnly))
	}
	return mounts
}

// runc returns a command line of the runtime's.
func (p *pod) runc(arguments ...string) []string {
	return append([]string{"runc", "--root", filepath.Join(p.kubelet.dir, "runc")}, arguments...)
}

// id also names the container's control group, so it differs from those of another run of the test.
func (p *pod) id() string { return fmt.Sprint("gale-test-", os.Getpid(), "-", p.name) }

func (p *pod) start() {
	container, security := p.container(), p.workload.Spec.Template.Spec.Security
	of, exists := p.kubelet.images[container.Image]
	if !exists {
		p.Fatalf("%s names the image %q, which was not built", p.name, container.Image)
	}
	command := container.Command
	if command == nil {
		command = of.Entrypoint
	}
	bundle, err := json.Marshal(fields{
		"ociVersion": "1.0.2", "hostname": p.name, "mounts": p.mounts(),
		"root": fields{"path": of.root, "readonly": container.Security.ReadOnlyRoot},
		"process": fields{
			"args": slices.Concat(command, container.Args), "env": p.environment(of), "cwd": of.WorkingDir,
			"user":         fields{"uid": security.User, "gid": security.Group, "additionalGids": []int{security.FSGroup}},
			"capabilities": fields{}, "noNewPrivileges": true,
		},
		"linux": fields{"namespaces": []fields{
			{"type": "pid"}, {"type": "mount"}, {"type": "uts"}, {"type": "ipc"},
			{"type": "network", "path": fmt.Sprintf("/proc/%d/ns/net", p.network)},
		}},
	})
	testenv.Must(p, err)
	testenv.Must(p, os.WriteFile(filepath.Join(p.dir, "config.json"), bundle, 0o600))
	pidFile := filepath.Join(p.dir, "pid")
	testenv.Must(p, os.RemoveAll(pidFile))
	line := p.runc("run", "--bundle", p.dir, "--pid-file", pidFile, p.id())
	p.running = testenv.StartCommand(p, exec.Command(line[0], line[1:]...))
	p.Cleanup(func() { _, _ = attempt(p.T, p.runc("kill", p.id(), "KILL")...) }) // it may have ended
	testenv.AwaitFile(p, p.dir, "pid")
}

// firstPID is the id, outside the container, of its process 1.
func (p *pod) firstPID() string { return strings.TrimSpace(testenv.AwaitFile(p, p.dir, "pid")) }

// terminate asks the container to stop, as Kubernetes does.
func (p *pod) terminate() { run(p.T, p.runc("kill", p.id(), "TERM")...) }

// exec runs a command in the container.
func (p *pod) exec(command ...string) (string, error) {
	return attempt(p.T, p.runc(append([]string{"exec", p.id()}, command...)...)...)
}

// attempt makes a pod a [shell]. The image has none, so the script is split at its spaces.
func (p *pod) attempt(script string) (string, error) { return p.exec(strings.Fields(script)...) }

// A prober is a [shell] that runs one probe, whatever the script.
type prober struct {
	*pod
	probe probe
}

func (p prober) attempt(string) (string, error) { return p.exec(p.probe.Exec.Command...) }

func (p *pod) awaitReady() { await(prober{p, p.container().Readiness}, p.name+"'s readiness probe") }
func (p *pod) awaitLive()  { await(prober{p, p.container().Liveness}, p.name+"'s liveness probe") }

// podsOf returns those of a workload, in order.
func (k *kubelet) podsOf(workload string) (pods []*pod) {
	for i := 0; k.pods[fmt.Sprint(workload, "-", i)] != nil; i++ {
		pods = append(pods, k.pods[fmt.Sprint(workload, "-", i)])
	}
	return pods
}

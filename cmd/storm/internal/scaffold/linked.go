package scaffold

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// topologyPackages are those of Gale that a topology and its tests import.
var topologyPackages = []string{".", "./galetest", "./ui", "./topology/...", "./connect/..."}

// platforms are those that a bundle may be built for. Libraries import different modules on each.
var platforms = []struct{ os, arch string }{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}}

// linkedModules returns the paths of the modules that a topology can link through the clone. The clone's go.mod has many
// more, for the daemons, the tests and the benchmark.
func linkedModules(ctx context.Context, clone string) (map[string]bool, error) {
	linked := map[string]bool{}
	arguments := append([]string{"list", "-deps", "-buildvcs=false", "-f", "{{with .Module}}{{.Path}}{{end}}"}, topologyPackages...)
	for _, platform := range platforms {
		var complaint bytes.Buffer
		list := exec.CommandContext(ctx, "go", arguments...)
		list.Dir, list.Stderr = clone, &complaint
		list.Env = append(list.Environ(), "GOWORK=off", "GOOS="+platform.os, "GOARCH="+platform.arch)
		paths, err := list.Output()
		if err != nil {
			return nil, fmt.Errorf("--gale needs the go command, to list the modules that Gale uses: %w\n%s", err, &complaint)
		}
		for path := range strings.FieldsSeq(string(paths)) {
			linked[path] = true
		}
	}
	return linked, nil
}

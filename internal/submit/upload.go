package submit

import (
	"context"
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/galestream/gale/thriftapi"
)

// Upload bundles code for the cluster's supervisors, sends it to nimbus, and returns its location there.
func Upload(ctx context.Context, nimbus *thriftapi.Client, code Code) (location string, _ error) {
	cluster, err := nimbus.Cluster(ctx)
	if err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp("", "gale-submit-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	path, err := code.pack(ctx, platformsOf(cluster.Supervisors), scratch)
	if err != nil {
		return "", err
	}
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nimbus.Upload(ctx, path, nil)
	}
	return uploadWithBar(ctx, nimbus, path)
}

func platformsOf(supervisors []thriftapi.SupervisorSummary) (platforms []string) {
	for _, supervisor := range supervisors {
		if supervisor.Platform != "" {
			platforms = append(platforms, supervisor.Platform)
		}
	}
	return platforms
}

// uploadWithBar ignores the bar's errors: a broken terminal is no reason to stop.
func uploadWithBar(ctx context.Context, nimbus *thriftapi.Client, path string) (location string, err error) {
	var bar *progressbar.ProgressBar
	location, err = nimbus.Upload(ctx, path, func(sent, total int64) {
		if bar == nil {
			bar = progressbar.DefaultBytes(total, "Uploading")
		}
		_ = bar.Set64(sent)
	})
	if err != nil && bar != nil {
		_ = bar.Exit()
	}
	return location, err
}

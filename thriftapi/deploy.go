package thriftapi

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/wait"
)

const (
	killed       = "KILLED"
	killPatience = 5 * time.Second
	killPoll     = 50 * time.Millisecond
)

// Deploy is a whole submit, as a user sees it. It finds nimbus by conf, asks bundle for the file that suits the
// supervisors' platforms, uploads that, and submits s with it. It returns the line that says what it did.
func Deploy(ctx context.Context, conf config.Config, s Submission, bundle func(platforms []string) (path string, _ error)) (string, error) {
	c, err := Dial(ctx, conf)
	if err != nil {
		return "", err
	}
	defer c.Close()
	cluster, err := c.Cluster(ctx)
	if err != nil {
		return "", err
	}
	// Nimbus has the last word, but a build and an upload need not come before it.
	status, err := c.statusOnceSettled(ctx, s.Name)
	switch {
	case err != nil:
		return "", err
	case status == killed:
		return "", fmt.Errorf("a topology called %q is %w: it has been killed, so wait until it has gone, or end its wait with `storm kill -w 0`",
			s.Name, ErrAlreadyAlive)
	case status != "" && !s.Replace:
		return "", fmt.Errorf("a topology called %q is %w: kill it, choose another name, or use --replace (gale.Replace)", s.Name, ErrAlreadyAlive)
	}
	path, err := bundle(cluster.platforms())
	if err != nil {
		return "", err
	}
	if s.Location, err = c.uploadInSight(ctx, path); err != nil {
		return "", err
	}
	outcome := "Finished submitting topology: " // Storm's words, which scripts look for
	if status != "" {
		slog.Info("Replacing " + s.Name + ": once begun, this goes on without this command, and `storm get-errors` shows a rollback")
		outcome = "Replaced topology: "
	}
	if err := c.Submit(ctx, s); err != nil {
		return "", err
	}
	c.warnOfShortage(ctx, s.Name)
	return outcome + s.Name, nil
}

// statusOnceSettled returns "" if name is free. It gives a killed topology some time to go, as a script that kills and
// submits expects.
func (c *Client) statusOnceSettled(ctx context.Context, name string) (string, error) {
	for deadline := time.Now().Add(killPatience); ; {
		topologies, err := c.Topologies(ctx)
		i := slices.IndexFunc(topologies, func(t TopologySummary) bool { return t.Name == name })
		if i < 0 {
			return "", err
		}
		if topologies[i].Status != killed || time.Now().After(deadline) {
			return topologies[i].Status, nil
		}
		if err := wait.For(ctx, killPoll); err != nil {
			return "", err
		}
	}
}

func (c Cluster) platforms() (platforms []string) {
	for _, supervisor := range c.Supervisors {
		if supervisor.Platform != "" {
			platforms = append(platforms, supervisor.Platform)
		}
	}
	return platforms
}

// uploadInSight shows a progress bar, on a terminal.
func (c *Client) uploadInSight(ctx context.Context, path string) (location string, err error) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return c.Upload(ctx, path, nil)
	}
	var bar *progressbar.ProgressBar
	location, err = c.Upload(ctx, path, func(sent, total int64) {
		if bar == nil {
			bar = progressbar.DefaultBytes(total, "Uploading")
		}
		_ = bar.Set64(sent) // a broken terminal is no reason to stop
	})
	if err != nil && bar != nil {
		_ = bar.Exit()
	}
	return location, err
}

// warnOfShortage returns no error, since the topology has been submitted whatever happens here.
func (c *Client) warnOfShortage(ctx context.Context, name string) {
	topologies, err := c.Topologies(ctx)
	if err != nil {
		slog.Warn("Could not check that the topology has its slots", "error", err)
	}
	for _, t := range topologies {
		if t.Name == name && t.SchedulerStatus != "" {
			slog.Warn(t.SchedulerStatus)
		}
	}
}

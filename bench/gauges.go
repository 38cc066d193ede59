package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"

	"github.com/prometheus/procfs"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/internal/testenv/zktest"
)

// gauges read, from outside a cluster, the levels of what could leak.
type gauges struct {
	cluster *cluster.Cluster
	ui      string
	series  series
}

func (g *gauges) read(ctx context.Context) error {
	c := g.cluster
	workers, err := c.Workers()
	if err != nil {
		return err
	}
	var pids []int
	for _, w := range workers {
		pids = append(pids, w.PID)
	}
	supervisor := "http://" + network.Address(c.Supervisors[0].Host, config.LogviewerPort.Get(c.Config))
	nimbus := "http://" + network.Address(c.Nimbus.Host, config.NimbusHTTPPort.Get(c.Config))
	znodes, err := zktest.CountZnodes(c.Config)
	g.series.add("znodes", float64(znodes))
	return errors.Join(err,
		g.readProcesses(ctx, "nimbus", nimbus, "go_goroutines", c.Nimbus.PID()),
		g.readProcesses(ctx, "supervisor", supervisor, "go_goroutines", c.Supervisors[0].PID()),
		g.readProcesses(ctx, "UI", g.ui, "go_goroutines", c.Nodes()[2].PID()),
		g.readProcesses(ctx, "workers", supervisor, "gale_worker_goroutines", pids...))
}

func (g *gauges) readProcesses(ctx context.Context, name, url, goroutinesMetric string, pids ...int) error {
	var goroutines, descriptors float64
	_, megabytes, err := usage(pids)
	for _, pid := range pids {
		process, notFound := procfs.NewProc(pid)
		open, unreadable := process.FileDescriptorsLen()
		descriptors, err = descriptors+float64(open), errors.Join(err, notFound, unreadable)
	}
	page, unfetched := fetch(ctx, url+"/metrics")
	err = errors.Join(err, unfetched)
	for _, sample := range regexp.MustCompile(`(?m)^`+goroutinesMetric+`\b.* (\S+)$`).FindAllSubmatch(page, -1) {
		count, _ := strconv.ParseFloat(string(sample[1]), 64)
		goroutines += count
	}
	if err == nil && goroutines == 0 {
		err = fmt.Errorf("%s has no %s", url, goroutinesMetric)
	}
	g.series.add(name+": resident MB", megabytes)
	g.series.add(name+": goroutines", goroutines)
	g.series.add(name+": file descriptors", descriptors)
	return err
}

func fetch(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s: %s", url, response.Status, page)
	}
	return page, err
}

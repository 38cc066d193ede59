package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv/zktest"
)

// A gauge reads, from outside a cluster, the level of something that could leak. It fails rather than guess.
type gauge struct {
	name string
	tolerance
	read func(context.Context) (float64, error)
}

var (
	countTolerance = tolerance{share: 0.05, amount: 2, warmUp: 1}
	diskTolerance  = tolerance{share: 0.1, amount: 1000}
	// The files of checkpoints come and go with merges, and with the supervisors' sweeps.
	checkpointDiskTolerance  = tolerance{share: 0.5, amount: 1000, warmUp: 8000}
	checkpointFilesTolerance = tolerance{share: 0.5, amount: 10, warmUp: 40}
	// A worker keeps those files open.
	workerFilesTolerance = tolerance{share: 0.15, amount: 2, warmUp: 10}
)

// memoryTolerance allows for the garbage that each process gathers before its first collections.
func memoryTolerance(processes int) tolerance {
	return tolerance{share: 0.1, amount: 2, warmUp: 32 * float64(processes)}
}

func (s *soak) gauges() []gauge {
	c := s.cluster
	nimbusURL := []string{"http://" + network.Address(c.Nimbus.Host, config.NimbusHTTPPort.Get(c.Config))}
	var supervisorURLs, supervisorDirs, stateDirs []string
	var supervisorPIDs []int
	for _, node := range c.Supervisors {
		supervisorURLs = append(supervisorURLs, "http://"+network.Address(node.Host, config.LogviewerPort.Get(c.Config)))
		supervisorDirs = append(supervisorDirs, node.LocalDir)
		stateDirs = append(stateDirs, filepath.Join(node.LocalDir, "supervisor", "state"))
		supervisorPIDs = append(supervisorPIDs, node.PID())
	}
	nodes := c.Nodes()
	uiPID := nodes[len(nodes)-1].PID()
	znodes := func(context.Context) (float64, error) {
		count, err := zktest.CountZnodes(c.Config)
		return float64(count), err
	}
	workers := processGauges("workers", s.pids, supervisorURLs, "gale_worker_goroutines")
	workers[len(workers)-1].tolerance = workerFilesTolerance
	return slices.Concat(
		processGauges("nimbus", []int{c.Nimbus.PID()}, nimbusURL, "go_goroutines"),
		processGauges("supervisors", supervisorPIDs, supervisorURLs, "go_goroutines"),
		processGauges("UI", []int{uiPID}, []string{s.ui}, "go_goroutines"),
		workers,
		[]gauge{
			{"znodes", countTolerance, znodes},
			{"nimbus: kB on disk", diskTolerance, sumFiles(kilobytes, isRecentUpload, c.Nimbus.LocalDir)},
			{"nimbus: files and folders", countTolerance, sumFiles(one, isRecentUpload, c.Nimbus.LocalDir)},
			{"supervisors: kB on disk", diskTolerance, sumFiles(kilobytes, isState, supervisorDirs...)},
			{"supervisors: files and folders", countTolerance, sumFiles(one, isState, supervisorDirs...)},
			{"checkpoints: kB on disk", checkpointDiskTolerance, sumFiles(kilobytes, nil, stateDirs...)},
			{"checkpoints: files", checkpointFilesTolerance, sumFiles(one, nil, stateDirs...)},
			{"the sink's markers and stages", tolerance{amount: 6}, sumFiles(one, nil, filepath.Join(s.output, ".gale"))},
		})
}

// uploadLife is how long the soak's nimbus keeps an upload. The default, an hour, would outlast the soak.
const uploadLife = 20 * time.Second

func isRecentUpload(path string, file fs.FileInfo) bool {
	return filepath.Base(filepath.Dir(path)) == "inbox" && time.Since(file.ModTime()) < uploadLife+10*time.Second
}

func isState(path string, _ fs.FileInfo) bool { return strings.Contains(path, "/supervisor/state/") }

// processGauges watch the sum of some processes. The pages at urls have one sample of the metric for each process.
func processGauges(name string, pids []int, urls []string, goroutinesMetric string) []gauge {
	memory := func(context.Context) (float64, error) {
		_, megabytes, err := usage(pids)
		return megabytes, err
	}
	goroutines := func(ctx context.Context) (float64, error) { return sumMetric(ctx, urls, goroutinesMetric, len(pids)) }
	return []gauge{
		{name + ": resident MB", memoryTolerance(len(pids)), memory},
		{name + ": goroutines", countTolerance, goroutines},
		{name + ": open files", countTolerance, func(context.Context) (float64, error) { return openFiles(pids) }},
	}
}

func openFiles(pids []int) (sum float64, _ error) {
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return 0, err
		}
		open, err := process.FileDescriptorsLen()
		if err != nil {
			return 0, err
		}
		sum += float64(open)
	}
	return sum, nil
}

// sumMetric adds up a metric over several daemons. It fails unless they have the wanted number of samples.
func sumMetric(ctx context.Context, urls []string, metric string, wanted int) (sum float64, _ error) {
	pattern := regexp.MustCompile(`(?m)^` + metric + `\b.* (\S+)$`)
	var samples [][][]byte
	for _, url := range urls {
		page, err := fetch(ctx, url+"/metrics")
		if err != nil {
			return 0, err
		}
		samples = append(samples, pattern.FindAllSubmatch(page, -1)...)
	}
	if len(samples) != wanted {
		return 0, fmt.Errorf("%v have %d samples of %s, and not %d", urls, len(samples), metric, wanted)
	}
	for _, sample := range samples {
		value, err := strconv.ParseFloat(string(sample[1]), 64)
		if err != nil {
			return 0, err
		}
		sum += value
	}
	return sum, nil
}

func kilobytes(file fs.FileInfo) float64 { return float64(file.Size()) / 1000 }

func one(fs.FileInfo) float64 { return 1 }

// sumFiles returns a gauge's function that adds up a measure of all that is in some folders, which must exist.
// It leaves out the files for which skip, unless it is nil, is true.
func sumFiles(measure func(fs.FileInfo) float64, skip func(string, fs.FileInfo) bool, dirs ...string) func(context.Context) (float64, error) {
	return func(context.Context) (sum float64, err error) {
		for _, dir := range dirs {
			err = errors.Join(err, filepath.Walk(dir, func(path string, file fs.FileInfo, err error) error {
				if errors.Is(err, fs.ErrNotExist) && path != dir {
					return nil // it has just been removed
				}
				if err == nil && (skip == nil || !skip(path, file)) {
					sum += measure(file)
				}
				return err
			}))
		}
		return sum, err
	}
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

package slot

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/exact"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/systemd"
	"github.com/galestream/gale/supervisor/internal/process"
)

// mixedBuilds is the topology's error when a worker is started that its peers may not understand.
const mixedBuilds = "this worker runs the supervisor's executable, and the topology's other workers may run another build, " +
	"with which it cannot exchange tuples. An upgraded nimbus restarts them all on one build: upgrade nimbus, or see `storm list`"

// start runs job's worker in a fresh working folder.
func (s *Slot) start(job Job) error {
	program, err := s.node.Store.Program(job.DistID())
	if err != nil {
		return err
	}
	s.memoryMB = program.MemoryMB
	if program.IsSupervisors && s.order.PeersMayDiffer {
		s.node.Report(job.TopologyID, s.port, mixedBuilds, "")
	}
	if err := exact.CheckText([]string{program.Dir, s.node.logPath(job, s.port)}); err != nil {
		return err
	}
	contract, err := json.MarshalIndent(launch.Worker{
		Version:    program.LaunchVersion,
		TopologyID: job.TopologyID,
		WorkerID:   launch.WorkerID{SupervisorID: s.node.SupervisorID, Port: s.port, Generation: job.Generation},
		DistDir:    program.Dir, AliveFile: s.dir.path(aliveFile), LogFile: s.node.logPath(job, s.port),
		StateDir: s.node.StateDir, SharedState: config.StateURL.Get(s.node.Config),
		Node: s.node.Config, HeapMB: s.order.HeapMB,
	}, "", "  ")
	if err != nil {
		return err
	}
	s.contract = contract
	if err := s.dir.create(job, contract, s.node.Store.Resources(job.DistID())); err != nil {
		return err
	}
	if err := s.linkBlobs(job); err != nil {
		return err
	}
	if s.startedIn, err = os.Stat(string(s.dir)); err != nil {
		return err
	}
	s.output = output{path: s.node.logPath(job, s.port)}
	logFile, err := s.output.open()
	if err != nil {
		return err
	}
	defer logFile.Close()

	cmd := exec.Command(program.Executable, launch.WorkerFlag, s.dir.launchFile(job))
	// A file, never a pipe: the worker must be able to write when this process is gone.
	cmd.Dir, cmd.Stdout, cmd.Stderr = string(s.dir), logFile, logFile
	cmd.Env = append(systemd.Without(config.WithoutVariables(cmd.Environ())), "TMPDIR="+s.dir.path(tempDir))
	for name, value := range program.Environment {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Env = append(cmd.Env, s.dir.mark())
	if s.session, err = process.Start(cmd); err != nil {
		return err
	}
	if err := s.dir.writePID(s.session.PID); err != nil {
		s.log.Warn("cannot record the worker's pid", "error", err)
	}
	return nil
}

func (n *Node) logPath(job Job, port int) string {
	return filepath.Join(n.LogDir, job.TopologyID, strconv.Itoa(port), nodeapi.LogName)
}

package slot

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/galestream/gale/internal/exact"
	"github.com/galestream/gale/internal/inspect"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/systemd"
	"github.com/galestream/gale/supervisor/internal/process"
)

// tailBytes is how much of a dead worker's output is reported.
const tailBytes = 8 << 10

// start runs job's worker in a fresh working folder.
func (s *Slot) start(job Job) error {
	program, err := s.node.Store.Program(job.DistID())
	if err != nil {
		return err
	}
	s.memoryMB = program.MemoryMB
	if err := exact.CheckText([]string{program.Dir, s.logPath(job)}); err != nil {
		return err
	}
	contract, err := json.MarshalIndent(launch.Worker{
		Version:    program.LaunchVersion,
		TopologyID: job.TopologyID, Generation: job.Generation,
		SupervisorID: s.node.SupervisorID, Port: s.port,
		DistDir: program.Dir, AliveFile: s.dir.path(aliveFile), LogFile: s.logPath(job),
		Node: s.node.Config,
	}, "", "  ")
	if err != nil {
		return err
	}
	if err := s.dir.create(job, contract, filepath.Join(program.Dir, launch.ResourcesDir)); err != nil {
		return err
	}
	s.output = output{path: s.logPath(job)}
	logFile, err := s.output.open()
	if err != nil {
		return err
	}
	defer logFile.Close()

	cmd := exec.Command(program.Executable, launch.WorkerFlag, s.dir.launchFile(job))
	// A file, never a pipe: the worker must be able to write when this process is gone.
	cmd.Dir, cmd.Stdout, cmd.Stderr = string(s.dir), logFile, logFile
	cmd.Env = append(systemd.Without(cmd.Environ()), "TMPDIR="+s.dir.path(tempDir))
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

func (s *Slot) logPath(job Job) string {
	return filepath.Join(s.node.LogDir, job.TopologyID, strconv.Itoa(s.port), inspect.LogName)
}

// output is one worker's part of a log that its predecessors wrote to as well.
type output struct {
	path  string
	begin int64
}

func (o *output) open() (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(o.path), 0o755); err != nil {
		return nil, err
	}
	if info, err := os.Stat(o.path); err == nil {
		o.begin = info.Size()
	}
	return os.OpenFile(o.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
}

// tail returns the last lines, or "" if there are none to be had.
func (o *output) tail() string {
	file, err := os.Open(o.path)
	if err != nil {
		return ""
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	begin := o.begin
	if size < begin { // it has been rotated
		begin = 0
	}
	from := max(begin, size-tailBytes)
	data, _ := io.ReadAll(io.NewSectionReader(file, from, size-from))
	text := strings.TrimRight(string(data), "\r\n")
	if _, wholeLines, found := strings.Cut(text, "\n"); found && from > begin {
		text = wholeLines
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

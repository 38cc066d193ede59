package gale

import (
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/submit"
)

// code says what this program submits: the jar that its configuration names, or else what storm jar ran, or else itself.
func (p *process) code(jar string) submit.Program {
	if p.client == nil || jar != "" && jar != p.client.Jar {
		return submit.Program{Jar: jar, Running: p.source}
	}
	// storm jar has just built a package folder into this program, so it need not be built again for this platform.
	if kind, _ := bundle.KindOf(p.client.Jar); kind == bundle.Folder {
		return submit.Program{Running: &bundle.Source{Dir: p.client.Jar}}
	}
	return submit.Program{Jar: p.client.Jar, Running: p.source}
}

// findSource returns the source of this program, or nil if it is not here. It must be called below main.
func findSource() *bundle.Source {
	build, known := debug.ReadBuildInfo()
	file := mainFile()
	if _, err := os.Stat(file); err != nil || !known || !filepath.IsAbs(file) || strings.HasSuffix(build.Path, ".test") {
		return nil
	}
	source := &bundle.Source{Dir: filepath.Dir(file)}
	if build.Path == "command-line-arguments" {
		source.File = filepath.Base(file)
	}
	for _, setting := range build.Settings {
		switch setting.Key {
		case "-tags":
			source.Tags = setting.Value
		case "-ldflags":
			source.LinkFlags = setting.Value
		}
	}
	return source
}

// mainFile returns the file that held func main when the program was built.
func mainFile() string {
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for {
		frame, more := frames.Next()
		if frame.Function == "main.main" {
			return frame.File
		} else if !more {
			return ""
		}
	}
}

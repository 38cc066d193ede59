package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

const fileName = "storm.yaml"

// A Role decides where a process looks for storm.yaml, and how strict it is.
type Role int

// A Client prefers ~/.storm/storm.yaml. A Daemon refuses security settings that Gale cannot honour.
const (
	Client Role = iota
	Daemon
)

// Loaded is the configuration that a command was given, normalized.
type Loaded struct {
	// Path is the file that was read, or "" if there is none.
	Path string
	// File is the machine's configuration: the file's settings, overridden by the environment's.
	File    Config
	Options Config
	// Warnings are for the user, and each says where its setting is.
	Warnings []string
}

// Merged returns the file's settings, overridden by the options.
func (l Loaded) Merged() Config { return Overlay(l.File, l.Options) }

// WithOptions returns l with further key=value options, which override those that it has.
func (l Loaded) WithOptions(options []string) (Loaded, error) {
	settings, err := parseOptions(options)
	findings := review{problems: []error{err}}
	l.Options = Overlay(l.Options, findings.accept(settings))
	l.Warnings = slices.Concat(l.Warnings, findings.warnings)
	return l, errors.Join(findings.problems...)
}

// Load reads one YAML file, the environment and the key=value options. The file is the one named, or else storm.yaml
// from where Storm looks for it. The error names every problem.
func Load(role Role, file string, options []string) (Loaded, error) {
	var loaded Loaded
	var fromFile []setting
	var fileErr error
	loaded.Path, fileErr = locate(role, file)
	if loaded.Path != "" {
		fromFile, fileErr = readFile(loaded.Path)
	}
	fromEnvironment, environmentErr := parseEnvironment(os.Environ())
	fromOptions, optionsErr := parseOptions(options)

	findings := review{problems: []error{fileErr, environmentErr, optionsErr}}
	loaded.File = Overlay(findings.accept(fromFile), findings.accept(fromEnvironment))
	loaded.Options = findings.accept(fromOptions)
	all := slices.Concat(fromFile, fromEnvironment, fromOptions)
	findings.checkProtections(role, all)
	if role == Daemon {
		findings.warnOfIgnored(all)
	} else {
		findings.warnOfIgnored(fromOptions) // a client's file only says where nimbus is
	}
	if info, err := os.Stat(loaded.Path); file != "" && err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		findings.warn(setting{where: loaded.Path}, "the file is empty, so it changes no default")
	}
	loaded.Warnings = findings.warnings
	return loaded, errors.Join(findings.problems...)
}

// Overlay is [Merge] for layers that may each say where nimbus is: nimbus.seeds displaces an earlier nimbus.host.
func Overlay(layers ...Config) Config {
	merged := Config{}
	for _, layer := range layers {
		if layer[nimbusSeeds.Name] != nil {
			delete(merged, nimbusHost.Name)
		}
		maps.Copy(merged, layer)
	}
	return merged
}

// locate returns the file to read, or "" if there is none.
func locate(role Role, named string) (string, error) {
	dirs, err := searchPath(role)
	if named == "" {
		return firstExisting(dirs, fileName), err
	}
	// Storm also finds a bare name beside storm.yaml.
	if _, err := os.Stat(named); errors.Is(err, fs.ErrNotExist) && filepath.IsLocal(named) {
		if path := firstExisting(dirs, named); path != "" {
			return path, nil
		}
	}
	return named, nil
}

func searchPath(role Role) ([]string, error) {
	var dirs []string
	if home, err := os.UserHomeDir(); err == nil && role == Client {
		dirs = append(dirs, filepath.Join(home, ".storm"))
	}
	if dir := os.Getenv("STORM_CONF_DIR"); dir != "" {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("STORM_CONF_DIR is %q, which is not a folder: set it to the folder that holds %s", dir, fileName)
		}
		return append(dirs, dir), nil
	}
	if home := installation(); home == "/usr" { // the package
		dirs = append(dirs, "/etc/storm")
	} else if home != "" {
		dirs = append(dirs, filepath.Join(home, "conf"), home)
	}
	return dirs, nil
}

// installation returns Storm's "home": the folder whose bin/ holds this executable, or "".
func installation() string {
	path, err := os.Executable()
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if bin := filepath.Dir(path); err == nil && filepath.Base(bin) == "bin" {
		return filepath.Dir(bin)
	}
	return ""
}

// firstExisting counts a file that it may not read as existing, so that reading it reports why.
func firstExisting(dirs []string, name string) string {
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			return path
		}
	}
	return ""
}

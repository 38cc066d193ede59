package multilang

import (
	"bufio"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// line returns the program to run and its arguments. A script without the right to be executed is given to its
// interpreter: unpacking a bundle grants that right, but local mode runs in the user's own folder.
func (c Command) line() []string {
	program := c.program()
	line := slices.Concat([]string{program}, c.Args[1:])
	if !strings.Contains(program, "/") {
		return line
	}
	if !filepath.IsAbs(program) {
		program = filepath.Join(c.Dir, program)
	}
	if info, err := os.Stat(program); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 != 0 {
		return line
	}
	return slices.Concat(interpreterOf(program), line)
}

// interpreterOf returns the program that a script's #! line names, with its one argument if it has any, or else nil.
func interpreterOf(path string) []string {
	file, err := os.Open(path)
	if err != nil {
		return nil // Running it gives the error.
	}
	defer file.Close()
	first, _, _ := bufio.NewReader(file).ReadLine()
	text, isScript := strings.CutPrefix(string(first), "#!")
	words := strings.Fields(text)
	if !isScript || len(words) == 0 {
		return nil
	}
	if len(words) == 1 {
		return words
	}
	return []string{words[0], strings.Join(words[1:], " ")}
}

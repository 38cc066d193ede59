package flux

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

const maxFileBytes = 4 << 20

// readText returns a file without its byte order mark. An error does not name the file.
func readText(files fs.FS, name string) (string, error) {
	file, err := files.Open(name)
	var text []byte
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	}
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		return "", named.Err
	} else if len(text) > maxFileBytes {
		return "", fmt.Errorf("it is larger than the limit of %d MiB", maxFileBytes>>20)
	}
	return string(text), err
}

func (r *reader) loadProperties() error {
	if r.Properties == "" {
		return nil
	}
	text, err := readText(os.DirFS(filepath.Dir(r.Properties)), filepath.Base(r.Properties))
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", r.Properties, err)
	}
	if !utf8.ValidString(text) {
		return fmt.Errorf("%s is not UTF-8: save it as UTF-8", r.Properties)
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	// The library would end a value at a backslash before CRLF.
	loaded, err := loader.LoadBytes([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	if err != nil {
		return fmt.Errorf("%s: %w", r.Properties, err)
	}
	r.properties = loaded.Map()
	return nil
}

var (
	placeholder = regexp.MustCompile(`\$\{[^{}\n]+\}`)
	listItem    = regexp.MustCompile(`^(.+)\[(\d+)\]$`)
	comment     = regexp.MustCompile(`(^|\s)#`)
)

// substitute fills in the placeholders before the text is parsed. One that has no value stays, since it may be meant
// for a child. The suspects explain each filling that may break the YAML around it.
func (r *reader) substitute(file, text string) (_ string, suspects []error) {
	var filled strings.Builder
	for i, line := range strings.SplitAfter(text, "\n") {
		filled.WriteString(placeholder.ReplaceAllStringFunc(line, func(written string) string {
			value, err := r.lookUp(written[len("${") : len(written)-1])
			if strings.ContainsAny(value, "\"'\\\n") {
				suspects = append(suspects, fmt.Errorf("%s:%d: the value of %s has a quote, a backslash or a line break, "+
					"which is read as YAML here: if that is the cause, take it out of the value", file, i+1, written))
			}
			if err == nil {
				return value
			}
			if errors.Is(err, errNotUTF8) {
				r.problems = append(r.problems, fmt.Errorf("%s:%d: %s: %w", file, i+1, written, err))
			} else if before, _, _ := strings.Cut(line, written); !comment.MatchString(before) {
				r.warnings = append(r.warnings, fmt.Sprintf("%s:%d: %s stays as it is written: %v", file, i+1, written, err))
			}
			return written
		}))
	}
	return filled.String(), suspects
}

var errNotUTF8 = errors.New("the variable is not UTF-8: convert it to UTF-8")

func (r *reader) lookUpVariable(name string) (string, error) {
	value, set := r.LookupEnv(name)
	switch {
	case !set:
		return "", fmt.Errorf("the environment has no %s", name)
	case !utf8.ValidString(value):
		return "", errNotUTF8
	}
	return value, nil
}

func (r *reader) lookUp(key string) (string, error) {
	if value, set := r.properties[key]; set {
		return value, nil
	}
	if name, isVariable := strings.CutPrefix(key, "ENV-"); isVariable && r.LookupEnv == nil {
		return "", errors.New("give --env-filter to fill it from the environment")
	} else if isVariable {
		return r.lookUpVariable(name)
	}
	if r.Properties == "" {
		return "", errors.New("give --filter FILE to fill it from a properties file")
	}
	if parts := listItem.FindStringSubmatch(key); parts != nil {
		var items []string
		index, err := strconv.Atoi(parts[2])
		if err != nil || yaml.Unmarshal([]byte(r.properties[parts[1]]), &items) != nil || index >= len(items) {
			return "", fmt.Errorf("%s in %s is not a list with an item %s, counting from 0", parts[1], r.Properties, parts[2])
		}
		return items[index], nil
	}
	return "", fmt.Errorf("%s does not set it", r.Properties)
}

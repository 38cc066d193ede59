package file

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// A Folder sorts a sink's rows into folders named "name=value", which Hive, Spark and DuckDB read as a column.
// Its function must depend only on the row, since a batch may be written again.
type Folder[T any] struct {
	names []string
	// values has one for each name.
	values func(T) []string
}

// ByDay puts a row in a folder such as "date=2026-03-14", by its time in UTC.
func ByDay[T any](timeOf func(T) time.Time) Folder[T] {
	return Folder[T]{[]string{"date"}, func(row T) []string { return []string{timeOf(row).UTC().Format(time.DateOnly)} }}
}

// ByHour puts a row in a folder such as "date=2026-03-14/hour=09", by its time in UTC.
func ByHour[T any](timeOf func(T) time.Time) Folder[T] {
	return Folder[T]{[]string{"date", "hour"}, func(row T) []string {
		at := timeOf(row).UTC()
		return []string{at.Format(time.DateOnly), at.Format("15")}
	}}
}

// ByValue puts a row in a folder such as "country=NZ". In the value, all but letters, digits, "-" and "_" is percent-encoded.
func ByValue[T any](name string, valueOf func(T) string) Folder[T] {
	return Folder[T]{[]string{name}, func(row T) []string { return []string{valueOf(row)} }}
}

// sinkFolderName starts with a letter, since readers pass over folders that start with "_" or ".".
var sinkFolderName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)

func checkSinkFolders[T any](folders []Folder[T]) error {
	seen := map[string]bool{}
	for _, folder := range folders {
		if folder.values == nil {
			return errors.New("make each Folder with ByDay, ByHour or ByValue")
		}
		for _, name := range folder.names {
			if !sinkFolderName.MatchString(name) {
				return fmt.Errorf(`the folder's name %q must be a letter and then at most 63 letters, digits, "_" or "-"`, name)
			}
			if seen[name] {
				return fmt.Errorf("two of its folders have the name %q", name)
			}
			seen[name] = true
		}
	}
	return nil
}

// sinkFolderOf returns a row's folder, with slashes, below the sink's. Its error is the row's fault.
func sinkFolderOf[T any](folders []Folder[T], row T) (string, error) {
	const maxNameBytes = 255
	var levels []string
	for _, folder := range folders {
		for i, value := range folder.values(row) {
			level := folder.names[i] + "=" + escapeFolderValue(value)
			if len(level) > maxNameBytes {
				return "", fmt.Errorf("its folder %.60s… would have a name of %d bytes, and the limit is %d", level, len(level), maxNameBytes)
			}
			levels = append(levels, level)
		}
	}
	return path.Join(levels...), nil
}

// emptyFolderValue is Hive's name for a missing value. Readers refuse a folder that has none.
const emptyFolderValue = "__HIVE_DEFAULT_PARTITION__"

// escapeFolderValue gives different values different names, none of which means anything in a path or a pattern.
func escapeFolderValue(value string) string {
	switch value {
	case "":
		return emptyFolderValue
	case emptyFolderValue:
		return "%5F" + value[1:]
	}
	var escaped strings.Builder
	for value != "" {
		r, size := utf8.DecodeRuneInString(value)
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '_' {
			escaped.WriteRune(r)
		} else {
			for _, b := range []byte(value[:size]) {
				fmt.Fprintf(&escaped, "%%%02X", b)
			}
		}
		value = value[size:]
	}
	return escaped.String()
}

// Package blob holds what nimbus, supervisors and workers must agree on about blobs: their keys, access lists and
// versions, a topology's map of them, and how an archive is unpacked.
package blob

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// MaxNameBytes bounds a key and a local name, so that either fits in a file's name.
const MaxNameBytes = 200

var (
	keyShape = regexp.MustCompile(`^[\pL\pM\p{Nd}\p{Pc} \t.-]+$`)
	// topologyFile matches the keys under which nimbus serves the files of topologies.
	topologyFile = regexp.MustCompile(`-storm(jar\.jar|code\.ser|conf\.ser)$`)
)

// CheckKey says why a user's blob cannot have this key, or returns nil. A key that passes is safe as a file's name.
func CheckKey(key string) error {
	switch {
	case !keyShape.MatchString(key) || strings.Trim(key, ".") == "" || len(key) > MaxNameBytes:
		return fmt.Errorf("%.300q cannot be a blob's key: use 1 to %d bytes of letters, digits, spaces and . _ -, and not only dots", key, MaxNameBytes)
	case IsTopologyFile(key):
		return fmt.Errorf("%q cannot be a blob's key, since nimbus names a topology's own files so: choose another ending", key)
	}
	return nil
}

// IsTopologyFile reports whether key is of the kind that names one of a topology's own three files.
func IsTopologyFile(key string) bool { return topologyFile.MatchString(key) }

// VersionOf returns the version of the contents whose SHA-256, in hex, starts the text. It depends on nothing else, so
// every nimbus gives the same, and storing the same contents again is no update.
func VersionOf(sum string) int64 {
	const digits = 15 // the most that always give a positive number
	version, _ := strconv.ParseInt(sum[:min(len(sum), digits)], 16, 64)
	return version
}

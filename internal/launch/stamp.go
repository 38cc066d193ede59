package launch

import (
	"bytes"
	"regexp"
	"strconv"
)

// The stamp is in the executable of every program that calls gale.Init. It tells which contract the program speaks
// without running it, which another platform's executable would not allow.
const (
	stampPrefix = "gale-program/launch="
	stamp       = stampPrefix + "1;"
)

// linked is assigned the stamp by [TakeClient], so that the linker keeps it in just those programs.
var linked string //nolint:unused // only the linker reads it

var stampVersion = regexp.MustCompile(`^(\d{1,9});`)

// StampedVersion returns the [Version] that an executable was built with, or false if it is not a Gale program.
func StampedVersion(executable []byte) (int, bool) {
	for {
		var found bool
		_, executable, found = bytes.Cut(executable, []byte(stampPrefix))
		if !found {
			return 0, false
		}
		if match := stampVersion.FindSubmatch(executable); match != nil {
			version, err := strconv.Atoi(string(match[1]))
			return version, err == nil
		}
	}
}

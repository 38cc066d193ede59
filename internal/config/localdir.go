package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// stormsFolders are what Storm's nimbus and supervisor keep in their own folders, and Gale's never do.
var stormsFolders = []string{"history", "inimbus", "isupervisor", "localstate"}

// CheckNotStorms refuses a daemon's folder in storm.local.dir if Storm has used it and Gale has not, since Gale would
// clean Storm's files away. The lock file shows that Gale has.
func CheckNotStorms(dir string) error {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
	if slices.ContainsFunc(stormsFolders, has) && !has("lock") {
		return fmt.Errorf("%s has Storm's files, which Gale would remove: give Gale its own %s and %s, or empty that folder",
			dir, LocalDir.Name, LogDir.Name)
	}
	return nil
}

package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/galestream/gale/internal/config"
)

// With less than leastFreeMB a bundle may not fit, and with less than amplyFreeMB the logs may not.
const leastFreeMB, amplyFreeMB = 256, 5 << 10

// localFolders are those that the daemons make in storm.local.dir, each after its parent.
var localFolders = []string{
	"nimbus", "nimbus/inbox", "nimbus/stormdist",
	"supervisor", "supervisor/stormdist", "supervisor/workers", "supervisor/tmp",
}

// checkFolder checks the folder that key names, and those of the inner ones that exist. An inner path may be absolute.
func checkFolder(key config.Key[string], conf config.Config, inner ...string) Finding {
	unwritable := func(path string, err error) Finding {
		return Finding{Failed, key.Name, fmt.Sprintf("cannot write to %s: %v", path, err),
			"Make it a folder of the daemons' user and run this as that user, or name another."}
	}
	dir, err := filepath.Abs(key.Get(conf))
	if err != nil {
		return unwritable(key.Get(conf), err)
	}
	for _, path := range append([]string{"."}, inner...) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		existing := nearestExisting(path)
		// The final dot makes the call fail for anything but a folder.
		if err := unix.Access(existing+"/.", unix.W_OK); err != nil {
			return unwritable(existing, err)
		}
	}

	existing := nearestExisting(dir)
	var disk unix.Statfs_t
	if err := unix.Statfs(existing, &disk); err != nil {
		return unwritable(existing, err)
	}
	return judgeRoom(key.Name, dir, existing, disk.Bavail*uint64(disk.Bsize)>>20)
}

// nearestExisting returns path or its nearest parent that exists. A link exists even if it leads nowhere: no daemon can
// make a folder in its place.
func nearestExisting(path string) string {
	_, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nearestExisting(filepath.Dir(path))
	}
	return path
}

// judgeRoom is the finding for the writable folder existing, which is dir or else the parent that it would be made in.
func judgeRoom(subject, dir, existing string, freeMB uint64) Finding {
	found := Finding{Passed, subject, fmt.Sprintf("%s has %d MB free", existing, freeMB), ""}
	if existing != dir {
		found.Verdict, found.Text = Warned, dir+" does not exist; "+found.Text
		found.Remedy = "A daemon makes it when it needs it. If one runs here, the folder was deleted, or the daemon uses another."
	}
	if freeMB < amplyFreeMB {
		found.Verdict, found.Remedy = Warned, "Free some space, name a folder on another disk, or lower "+config.AllLogsMB.Name+"."
	}
	if freeMB < leastFreeMB {
		found.Verdict = Failed
	}
	return found
}

package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
)

const (
	// With less than leastFreeMB a bundle may not fit, and with less than amplyFreeMB the logs may not.
	leastFreeMB, amplyFreeMB = 256, 5 << 10
	renewalNotice            = 30 * 24 * time.Hour
)

func (e exam) checkNode(ctx context.Context, configFile string) {
	listener, err := network.Listen(ctx, e.conf, 0)
	if err == nil {
		err = listener.Close()
	}
	e.report(judge("this node's address", err, "daemons can listen on "+network.BindHost(e.conf), ""))
	if !network.Secured(e.conf) && config.Insecure.Get(e.conf) {
		e.report(Finding{Warned, "security", "whoever can reach this node can run code on it", "See `storm certs --help`."})
	}
	if config.ZooKeeperAuthPayload.Get(e.conf) != "" {
		e.checkPrivate(configFile)
	}
	e.report(checkDisk(config.LocalDir, e.conf))
	e.report(checkDisk(config.LogDir, e.conf))
}

func (e exam) checkPrivate(path string) {
	if info, err := os.Stat(path); err == nil && info.Mode()&0o004 != 0 {
		e.report(Finding{Warned, "security", path + " has a secret, and every user can read it", "Run chmod o-r on it."})
	}
}

// checkDisk looks at the nearest folder that exists, since a daemon makes the rest.
func checkDisk(key config.Key[string], conf config.Config) Finding {
	dir, err := filepath.Abs(key.Get(conf))
	var disk unix.Statfs_t
	for err == nil {
		if err = unix.Statfs(dir, &disk); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		dir, err = filepath.Dir(dir), nil
	}
	if err == nil {
		err = unix.Access(dir+"/.", unix.W_OK)
	}
	if err != nil {
		return Finding{Failed, key.Name, fmt.Sprintf("cannot write to %s: %v", dir, err), "Give the folder to the daemons' user and run this as that user, or name another."}
	}
	free := disk.Bavail * uint64(disk.Bsize) >> 20
	found := Finding{Passed, key.Name, fmt.Sprintf("%s has %d MB free", dir, free), ""}
	if free < amplyFreeMB {
		found.Verdict, found.Remedy = Warned, "Free some space, name a folder on another disk, or lower "+config.AllLogsMB.Name+"."
	}
	if free < leastFreeMB {
		found.Verdict = Failed
	}
	return found
}

// checkCertificate reports whether there is any point in calling the cluster.
func (e exam) checkCertificate() bool {
	if !network.Secured(e.conf) {
		return true
	}
	own, err := network.VerifyOwn(e.conf, "")
	if err != nil {
		e.report(Finding{Failed, "certificate", err.Error(), ""})
		return false
	}
	found := Finding{Passed, "certificate", fmt.Sprintf("%s, until %s", own.Subject, own.NotAfter.Format(time.DateOnly)), ""}
	if time.Until(own.NotAfter) < renewalNotice {
		found.Verdict, found.Remedy = Warned, "Renew it: run its `storm certs` command again, and copy the folder here."
	}
	e.report(found)
	e.checkPrivate(filepath.Join(config.TLSDir.Get(e.conf), network.KeyFile))
	return true
}

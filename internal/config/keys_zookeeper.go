package config

import (
	"errors"
	"io/fs"
	"os"
	"strings"
)

// ZooKeeperPreviousPayload is the password that the cluster is leaving, which holds beside the new one while it is set.
var ZooKeeperPreviousPayload = optionalKey("gale.zookeeper.auth.payload.previous", "", text)

// PackagePasswordFile is where the package keeps the USER:PASSWORD that it made for ZooKeeper. Every user reads
// storm.yaml, but only the group storm reads this.
const PackagePasswordFile = "/etc/storm/zookeeper-password"

// PackagePassword returns what [PackagePasswordFile] holds. It returns "" unless this is the package's executable, run
// by a user who may read the file: others can still run clusters of their own.
func PackagePassword() (string, error) {
	if installation() != "/usr" {
		return "", nil
	}
	content, err := os.ReadFile(PackagePasswordFile)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	password := strings.TrimSpace(string(content))
	if password == "" {
		return "", errors.New(PackagePasswordFile + " is empty: restore its USER:PASSWORD")
	}
	return password, nil
}

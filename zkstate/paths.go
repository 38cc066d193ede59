package zkstate

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"strconv"
	"strings"
	"unicode"

	"github.com/galestream/gale/internal/config"
)

// The fixed layout under the root.
const (
	stormsDir      = "storms"
	assignmentsDir = "assignments"
	workerbeatsDir = "workerbeats"
	errorsDir      = "errors"
	supervisorsDir = "supervisors"
	nimbusesDir    = "nimbuses"
	leaderLockDir  = "leader-lock"
	journalsDir    = "transactional"
	statesDir      = "states"
	historyNode    = "history"
	// epochNode's version counts leaders. Deleting it would let an old leader write again.
	epochNode = "epoch"
)

// layout lists all that Gale keeps directly under the root. A password closes these, and whatever is below them.
var layout = []string{
	stormsDir, assignmentsDir, workerbeatsDir, errorsDir, supervisorsDir, nimbusesDir, leaderLockDir, replicasDir, journalsDir, statesDir, epochNode,
	drainsNode, historyNode, blobsDir, rollNode, storesDir,
}

// paths is the root, without a trailing slash. The library has no chroot.
type paths string

func newPaths(root string) (paths, error) {
	if !strings.HasPrefix(root, "/") || strings.ContainsFunc(root, isForbidden) {
		return "", fmt.Errorf("%s is %q, but must be a ZooKeeper path such as /storm", config.ZooKeeperRoot.Name, root)
	}
	return paths(strings.TrimSuffix(path.Clean(root), "/")), nil
}

// root is the root as ZooKeeper names it.
func (p paths) root() string { return cmp.Or(string(p), "/") }

// of returns the path that the names lead to from the root.
func (p paths) of(names ...string) string {
	parts := []string{string(p)}
	for _, name := range names {
		parts = append(parts, escape(name))
	}
	return strings.Join(parts, "/")
}

func (p paths) heartbeat(topologyID string, task int) string {
	return p.of(workerbeatsDir, topologyID, strconv.Itoa(task))
}

// escape percent-encodes only what cannot be in a znode's name, so that an operator sees names as they were given.
func escape(name string) string {
	if name == "." || name == ".." {
		return strings.Repeat("%2E", len(name))
	}
	var escaped strings.Builder
	for _, r := range name {
		if r == '%' || r == '/' || isForbidden(r) {
			escaped.WriteString(url.PathEscape(string(r)))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

func unescape(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}

// isForbidden follows the server, which judges UTF-16 units and so refuses emoji too.
func isForbidden(r rune) bool {
	return unicode.IsControl(r) || 0xd800 <= r && r <= 0xf8ff || r >= 0xfff0
}

// sequenceOf returns the counter that ZooKeeper appended to a sequential znode's name.
func sequenceOf(name string) string {
	const digits = 10
	return name[max(0, len(name)-digits):]
}

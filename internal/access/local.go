package access

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/user"
	"runtime"
	"slices"
	"strconv"

	"github.com/galestream/gale/internal/config"
)

const unknownUser = "an unknown user"

// PlainCaller says who is behind an accepted connection without TLS.
//
// Such a listener is on loopback, so on Linux the caller is the user who owns the other end. Root, this process's user
// and the members of its group are admins, and all others are read-only. With gale.insecure, callers may be on other
// machines, and everyone is an admin. So is everyone on other systems, which do not tell who owns a socket.
func PlainCaller(conn net.Conn, conf config.Config) Caller {
	if config.Insecure.Get(conf) || runtime.GOOS != "linux" {
		return Caller{Role: Admin}
	}
	uid, err := peerUID(conn)
	if err != nil {
		return Caller{Name: unknownUser, Role: ReadOnly, Remedy: fmt.Sprintf(
			"%v. Call from the daemon's own machine, or set %s, or else %s: true to trust everyone", err, config.TLSDir.Name, config.Insecure.Name)}
	}
	return callerByUser(uid)
}

func callerByUser(uid int) Caller {
	if uid == 0 || uid == os.Geteuid() {
		return Caller{Role: Admin}
	}
	return callerByGroup(strconv.Itoa(uid), strconv.Itoa(os.Getegid()))
}

// callerByGroup asks the system's accounts each time, so that joining or leaving the group needs no restart.
func callerByGroup(uid, gid string) Caller {
	name, groupName := uid, gid
	if account, err := user.LookupId(uid); err == nil {
		groups, _ := account.GroupIds() // if they cannot be read, the user is in none
		if slices.Contains(groups, gid) {
			return Caller{Role: Admin}
		}
		name = account.Username
	}
	if group, err := user.LookupGroupId(gid); err == nil {
		groupName = group.Name
	}
	return Caller{Name: name, Role: ReadOnly, Remedy: fmt.Sprintf(
		"without TLS, that is root, the daemon's user or a member of its group. Use sudo, or join it with `usermod -aG %s %s`", groupName, name)}
}

// AdminsOnly returns a listener without TLS that hangs up on all but admins, for a protocol in which every caller can write.
func AdminsOnly(listener net.Listener, conf config.Config, log *slog.Logger) net.Listener {
	return adminsOnly{listener, conf, log}
}

type adminsOnly struct {
	net.Listener
	conf config.Config
	log  *slog.Logger
}

func (l adminsOnly) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		caller := PlainCaller(conn, l.conf)
		refusal := caller.Check(Admins, "this server")
		if refusal == nil {
			return conn, nil
		}
		if caller.Name != unknownUser { // a probe of the port has hung up before it can be known
			l.log.Warn("refused a connection", "reason", refusal)
		}
		_ = conn.Close()
	}
}

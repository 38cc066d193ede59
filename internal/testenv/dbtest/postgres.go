package dbtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"github.com/galestream/gale/internal/testenv"
)

// nobody is the user and the group that run PostgreSQL in place of root, as whom it refuses to.
const nobody = 65534

// StartPostgres starts an empty PostgreSQL. It does not sync its files, which only a crash of the machine would show.
func StartPostgres(t testing.TB) *Server {
	t.Helper()
	dir, port := newFolder(t), testenv.FreePort(t)
	var user *syscall.Credential
	if os.Geteuid() == 0 {
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		testenv.Must(t, os.Chown(dir, nobody, nobody))
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(findProgram(t, name, "/usr/lib/postgresql/*/bin", "postgresql"), args...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: user}
		return cmd
	}

	testenv.Must(t, os.WriteFile(filepath.Join(dir, "password"), []byte(Password), 0o644))
	testenv.StartCommand(t, command("initdb", "--pgdata=data", "--username=gale", "--pwfile=password", "--auth=scram-sha-256",
		"--encoding=UTF8", "--no-locale", "--no-sync")).Expect(0)
	s := &Server{
		Driver: "pgx", t: t, dsnFormat: "postgres://%s:%s@%s/postgres?sslmode=disable", crash: syscall.SIGQUIT,
		command: func() *exec.Cmd {
			return command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(port),
				"--unix_socket_directories=", "--fsync=off", "--shared_buffers=32MB", "--dynamic_shared_memory_type=mmap",
				"--log_min_error_statement=panic")
		},
	}
	return s.launch(port)
}

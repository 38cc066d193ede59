package dbtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	_ "github.com/go-sql-driver/mysql" // the driver "mysql"

	"github.com/galestream/gale/internal/testenv"
)

const mariaDBUsers = `CREATE DATABASE IF NOT EXISTS gale;
CREATE USER IF NOT EXISTS gale@'%' IDENTIFIED BY '` + Password + `';
GRANT ALL ON *.* TO gale@'%' WITH GRANT OPTION;
`

// StartMariaDB starts an empty MariaDB. It does not sync its log, which only a crash of the machine would show.
func StartMariaDB(t testing.TB) *Server {
	t.Helper()
	dir, port := newFolder(t), testenv.FreePort(t)
	options := []string{
		"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--skip-name-resolve",
		"--innodb-log-file-size=16M", "--innodb-buffer-pool-size=64M", "--innodb-flush-log-at-trx-commit=2",
	}
	if os.Geteuid() == 0 {
		options = append(options, "--user=root")
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(findProgram(t, name, "/usr/sbin", "mariadb-server"), slices.Concat(options, args)...)
		cmd.Dir = dir
		return cmd
	}

	users := filepath.Join(dir, "users.sql")
	testenv.Must(t, os.WriteFile(users, []byte(mariaDBUsers), 0o600))
	testenv.StartCommand(t, command("mariadb-install-db", "--skip-test-db")).Expect(0)
	s := &Server{
		Driver: "mysql", t: t, dsnFormat: "%s:%s@tcp(%s)/gale?tls=false", crash: syscall.SIGKILL,
		command: func() *exec.Cmd {
			return command("mariadbd", "--bind-address=127.0.0.1", "--port="+strconv.Itoa(port), "--socket="+filepath.Join(dir, "socket"),
				"--init-file="+users, "--character-set-server=utf8mb4")
		},
	}
	return s.launch(port)
}

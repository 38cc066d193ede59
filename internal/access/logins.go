package access

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/google/renameio/v2"
	"golang.org/x/crypto/bcrypt"
)

// An account is one line of the file of [Logins].
type account struct {
	name, hash string
	role       Role
}

func readAccounts(path string) (users []account, _ error) {
	text, err := os.ReadFile(path)
	for number, line := range strings.Split(strings.TrimPrefix(string(text), "\uFEFF"), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		fields := strings.Split(line+"::", ":")
		u := account{fields[0], fields[1], cmp.Or(Role(fields[2]), ReadOnly)}
		if _, err := bcrypt.Cost([]byte(u.hash)); err != nil || u.role != ReadOnly && u.role != Admin {
			return nil, fmt.Errorf("%s:%d is not NAME:BCRYPT-HASH:ROLE: remove it, and use `storm certs login`", path, number+1)
		}
		users = append(users, u)
	}
	return users, err
}

// SetLogin adds a user to the file at path, or changes one.
func SetLogin(path, name, password string, role Role) error {
	if name == "" || strings.ContainsAny(name, ":# \t\r\n") {
		return errors.New("a user needs a name without a colon, a # or a space")
	}
	if len(password) < 8 || len(password) > 72 {
		return errors.New("a password needs from 8 to 72 bytes")
	}
	users, err := readAccounts(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	if err != nil {
		return err
	}
	var text []byte
	for _, u := range append(slices.DeleteFunc(users, func(u account) bool { return u.name == name }), account{name, string(hash), role}) {
		text = fmt.Appendf(text, "%s:%s:%s\n", u.name, u.hash, u.role)
	}
	return renameio.WriteFile(path, text, 0o640, renameio.WithExistingPermissions())
}

// Logins is the file of the UI's users. Each line is NAME:BCRYPT-HASH:ROLE; without the role, as htpasswd -B writes it,
// the user is read-only. The file is read for each login, so that a change needs no restart.
type Logins struct {
	path string
	// turn makes hashes one at a time, which slows a guesser and spares the machine.
	turn chan struct{}
	// proven has, by user's hash, a digest of the password that matched it: a page asks every second.
	proven sync.Map
}

// OpenLogins checks that the file at path can be read.
func OpenLogins(path string) (*Logins, error) {
	_, err := readAccounts(path)
	return &Logins{path: path, turn: make(chan struct{}, 1)}, err
}

// Login returns the user, or else a stranger.
func (l *Logins) Login(ctx context.Context, name, password string) (stranger Caller) {
	users, _ := readAccounts(l.path) // a damaged file has none
	if len(users) == 0 {
		return stranger
	}
	// An unknown name takes as long as a wrong password.
	u := users[max(0, slices.IndexFunc(users, func(u account) bool { return u.name == name }))]
	digest := sha256.Sum256([]byte(u.hash + name + ":" + password))
	if known, _ := l.proven.Load(u.hash); known != digest {
		select {
		case l.turn <- struct{}{}:
			defer func() { <-l.turn }()
		case <-ctx.Done():
			return stranger
		}
		if bcrypt.CompareHashAndPassword([]byte(u.hash), []byte(password)) != nil || u.name != name {
			return stranger
		}
		l.proven.Store(u.hash, digest)
	}
	return Caller{Name: name, Role: u.role}
}

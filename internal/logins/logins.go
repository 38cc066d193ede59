// Package logins is the file of the UI's users. Each line is NAME:BCRYPT-HASH:ROLE; without the role, as htpasswd -B
// writes it, the user is read-only.
package logins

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

	"github.com/galestream/gale/internal/access"
)

type user struct {
	name, hash string
	role       access.Role
}

func read(path string) (users []user, _ error) {
	text, err := os.ReadFile(path)
	for number, line := range strings.Split(strings.TrimPrefix(string(text), "\uFEFF"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		fields := strings.Split(line+"::", ":")
		u := user{fields[0], fields[1], cmp.Or(access.Role(fields[2]), access.ReadOnly)}
		if _, err := bcrypt.Cost([]byte(u.hash)); err != nil || u.role != access.ReadOnly && u.role != access.Admin {
			return nil, fmt.Errorf("%s:%d is not NAME:BCRYPT-HASH:ROLE: remove it, and use `storm certs login`", path, number+1)
		}
		users = append(users, u)
	}
	return users, err
}

// Set adds a user to the file at path, or changes one.
func Set(path, name, password string, role access.Role) error {
	if name == "" || strings.ContainsAny(name, ":# \t\r\n") {
		return errors.New("a user needs a name without a colon, a # or a space")
	}
	if len(password) < 8 || len(password) > 72 {
		return errors.New("a password needs from 8 to 72 bytes")
	}
	users, err := read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	if err != nil {
		return err
	}
	var text []byte
	for _, u := range append(slices.DeleteFunc(users, func(u user) bool { return u.name == name }), user{name, string(hash), role}) {
		text = fmt.Appendf(text, "%s:%s:%s\n", u.name, u.hash, u.role)
	}
	return renameio.WriteFile(path, text, 0o640, renameio.WithExistingPermissions())
}

// A File checks logins. It is read for each, so that a change needs no restart.
type File struct {
	path string
	// turn makes hashes one at a time, which slows a guesser and spares the machine.
	turn chan struct{}
	// proven has, by user's hash, a digest of the password that matched it: a page asks every second.
	proven sync.Map
}

// Open checks that the file at path can be read.
func Open(path string) (*File, error) {
	_, err := read(path)
	return &File{path: path, turn: make(chan struct{}, 1)}, err
}

// Login returns the user, or else a stranger.
func (f *File) Login(ctx context.Context, name, password string) (stranger access.Caller) {
	users, _ := read(f.path) // a damaged file has none
	if len(users) == 0 {
		return stranger
	}
	// An unknown name takes as long as a wrong password.
	u := users[max(0, slices.IndexFunc(users, func(u user) bool { return u.name == name }))]
	digest := sha256.Sum256([]byte(u.hash + name + ":" + password))
	if known, _ := f.proven.Load(u.hash); known != digest {
		select {
		case f.turn <- struct{}{}:
			defer func() { <-f.turn }()
		case <-ctx.Done():
			return stranger
		}
		if bcrypt.CompareHashAndPassword([]byte(u.hash), []byte(password)) != nil || u.name != name {
			return stranger
		}
		f.proven.Store(u.hash, digest)
	}
	return access.Caller{Name: name, Role: u.role}
}

package topology

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/galestream/gale/internal/secret"
)

// A Secret is a parameter that says where a worker finds a password: "file:PATH" or "env:NAME".
// Only the reference is submitted. Any other text is refused, so that no password reaches nimbus by mistake.
type Secret string

var errNotAReference = errors.New(`a secret must be a reference, "file:PATH" or "env:NAME", and not the password itself`)

// Reveal reads the secret on this machine. A file's final line break is dropped, and an empty Secret gives "".
// Every worker masks it in its logger's lines, in errors and in tapped tuples.
func (s Secret) Reveal() (string, error) {
	text, err := s.read()
	secret.Remember(text)
	return text, err
}

func (s Secret) read() (string, error) {
	if err := s.check(); s == "" || err != nil {
		return "", err
	}
	if name, isVariable := strings.CutPrefix(string(s), "env:"); isVariable {
		if text, set := os.LookupEnv(name); set {
			return text, nil
		}
		return "", fmt.Errorf("secret %s: the variable is not set; a worker inherits its supervisor's environment", s)
	}
	data, err := os.ReadFile(strings.TrimPrefix(string(s), "file:"))
	if err != nil {
		return "", fmt.Errorf("secret %s must be readable on every supervisor's machine: %w", s, err)
	}
	return strings.TrimSuffix(strings.TrimSuffix(string(data), "\n"), "\r"), nil
}

func (s Secret) check() error {
	if kind, place, _ := strings.Cut(string(s), ":"); s != "" && (kind != "file" && kind != "env" || place == "") {
		return errNotAReference
	}
	return nil
}

// MarshalText refuses what is not a reference.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s), s.check() }

// UnmarshalText refuses what is not a reference.
func (s *Secret) UnmarshalText(text []byte) error {
	*s = Secret(text)
	secret.Expect(string(text), s.read)
	return s.check()
}

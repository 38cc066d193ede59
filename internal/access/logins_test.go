package access

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

func TestOnlyTheCurrentPasswordLogsIn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users")
	testenv.Must(t, SetLogin(path, "ops", "first password", Admin))
	file, err := OpenLogins(path)
	testenv.Must(t, err)
	expect := func(name, password string, want Role) {
		t.Helper()
		if got := file.Login(t.Context(), name, password).Role; got != want {
			t.Errorf("%s with %q is %q, want %q", name, password, got, want)
		}
	}
	expect("ops", "first password", Admin)
	expect("ops", "", "")
	expect("other", "first password", "")
	testenv.Must(t, SetLogin(path, "ops", "second password", ReadOnly))
	expect("ops", "first password", "")
	expect("ops", "second password", ReadOnly)

	testenv.Must(t, os.WriteFile(path, []byte("# users\r\nops:second password\r\n"), 0o600))
	expect("ops", "second password", "")
	if _, err := OpenLogins(path); err == nil || !strings.Contains(err.Error(), "users:2") || strings.Contains(err.Error(), "second") {
		t.Errorf("a password in the clear gave %v", err)
	}
}

package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/vault"
)

func TestAFileOfKeysThatGoesBadIsNamedAndNeverQuoted(t *testing.T) {
	var signature atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signature.Store(r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusNotFound)
	}))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "keys")
	write := func(text string) { testenv.Must(t, os.WriteFile(path, []byte(text), 0o600)) }
	write("[default]\naws_access_key_id = first\naws_secret_access_key = hush\n")
	conf := config.Config{config.StateS3Endpoint.Name: server.URL, config.StateS3Credentials.Name: path, config.StateS3Region.Name: "here"}
	store, err := openBucket(conf, "checkpoints", "")
	testenv.Must(t, err)
	open := func() error {
		_, err := store.open(t.Context(), vault.State{Name: "t", ID: "id"}, "1-1.manifest")
		return err
	}

	for fault, spoil := range map[string]func(){
		"mistyped": func() { write("[default]\naws_access_key_id = first\naws_secret_access_key hush\n") },
		"empty":    func() { write("[default]\n") },
		"missing":  func() { testenv.Must(t, os.Remove(path)) },
	} {
		spoil()
		err := open()
		text := fmt.Sprint(err)
		if errors.Is(err, fs.ErrNotExist) || strings.Contains(text, "hush") || !strings.Contains(text, config.StateS3Credentials.Name) {
			t.Errorf("with the keys %s, got %v", fault, err)
		}
	}

	write("[default]\naws_access_key_id = second\naws_secret_access_key = hush\n")
	err = open()
	if signed := fmt.Sprint(signature.Load()); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(signed, "second") {
		t.Errorf("with new keys, got %v from a request signed %q", err, signed)
	}
}

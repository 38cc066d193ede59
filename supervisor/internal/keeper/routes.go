package keeper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/internal/web"
)

// readTimeout is for each read of a file that is arriving, so that a large one can take its time.
const readTimeout = 30 * time.Second

var sumPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Routes are all for admins, as nodes are: state holds the users' data.
func (k *Keeper) Routes() []web.Route {
	const state = vault.Route + "/{name}/{id}"
	put := web.Admin("PUT "+state+"/{file}", k.servePut)
	put.MaxBodyBytes = vault.MaxFileBytes
	return []web.Route{
		web.Admin("GET "+vault.Route, web.JSON(k.serveStates)),
		web.Admin("GET "+state, web.JSON(k.serveList)),
		web.Admin("GET "+state+"/{file}", k.serveFile),
		web.Admin("GET "+state+"/{file}/sum", web.JSON(k.serveSum)),
		put,
	}
}

// A target is what a request is about, as far as its route says.
type target struct {
	shelf shelf
	state vault.State
	file  string
}

// targetOf checks the parts of the path that it is told of.
func (k *Keeper) targetOf(r *http.Request, parts ...string) (target, error) {
	for _, part := range parts {
		if err := vault.CheckName(r.PathValue(part)); err != nil {
			return target{}, web.WithStatus(http.StatusBadRequest, err)
		}
	}
	t := target{k.own, vault.State{Name: r.PathValue("name"), ID: r.PathValue("id")}, r.PathValue("file")}
	if r.URL.Query().Get(vault.SharedParameter) != "true" {
		return t, nil
	}
	if k.shared == nil {
		return target{}, web.WithStatus(http.StatusBadRequest, fmt.Errorf("this supervisor has no %s", config.StateURL.Name))
	}
	t.shelf = k.shared
	return t, nil
}

func (k *Keeper) serveStates(r *http.Request) ([]vault.Holding, error) {
	t, err := k.targetOf(r)
	if err != nil {
		return nil, err
	}
	all, err := t.shelf.listAll(r.Context())
	if err != nil {
		return nil, err
	}
	known, err := readKnown(k.Dir)
	if err != nil {
		return nil, err
	}
	holdings := []vault.Holding{}
	for state, files := range all {
		holding := vault.Holding{State: state, Files: len(files)}
		for _, file := range files {
			holding.Bytes += file.Size
		}
		if holding.Files > 0 {
			holdings = append(holdings, holding)
		}
	}
	for _, state := range known {
		if len(all[state]) == 0 && t.shelf == k.own {
			holdings = append(holdings, vault.Holding{State: state})
		}
	}
	slices.SortFunc(holdings, func(a, b vault.Holding) int { return compareStates(a.State, b.State) })
	return holdings, nil
}

func (k *Keeper) serveList(r *http.Request) ([]vault.Held, error) {
	t, err := k.targetOf(r, "name", "id")
	if err != nil {
		return nil, err
	}
	return t.shelf.list(r.Context(), t.state)
}

func (k *Keeper) serveFile(w http.ResponseWriter, r *http.Request) error {
	t, err := k.targetOf(r, "name", "id", "file")
	if err != nil {
		return err
	}
	file, err := t.shelf.open(r.Context(), t.state, t.file)
	if err != nil {
		return explainRead(err)
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

func (k *Keeper) serveSum(r *http.Request) (vault.Held, error) {
	t, err := k.targetOf(r, "name", "id", "file")
	if err != nil {
		return vault.Held{}, err
	}
	f, err := sumOf(r.Context(), t.shelf, t.state, t.file)
	return vault.Held{Name: f.Name, Size: f.Size, SHA256: f.SHA256}, explainRead(err)
}

func explainRead(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return web.WithStatus(http.StatusNotFound, errors.New("it does not have the file"))
	}
	return err
}

func (k *Keeper) servePut(w http.ResponseWriter, r *http.Request) error {
	t, err := k.targetOf(r, "name", "id", "file")
	if err != nil {
		return err
	}
	f := manifest.File{Name: t.file, Size: r.ContentLength, SHA256: r.URL.Query().Get(vault.SumParameter)}
	if f.Size < 0 || !sumPattern.MatchString(f.SHA256) {
		return web.WithStatus(http.StatusBadRequest, fmt.Errorf("give the file's Content-Length, and its %s in lower-case hex", vault.SumParameter))
	}
	if f.Size > vault.MaxFileBytes {
		return web.WithStatus(http.StatusRequestEntityTooLarge, fmt.Errorf("a file of state may have up to %d bytes", int64(vault.MaxFileBytes)))
	}
	body := &arrival{body: r.Body, controller: http.NewResponseController(w)}
	err = k.store(r.Context(), t, f, body)
	// A caller that is still sending would see a broken connection instead of the answer.
	body.finish()
	return explainWrite(err)
}

var errTaken = errors.New("it has another file of that name, and never overwrites one")

// store succeeds again for a file that is already there, so that a caller can repeat a call whose answer was lost.
func (k *Keeper) store(ctx context.Context, t target, f manifest.File, content io.Reader) error {
	done, err := k.puts.take(ctx, t)
	if err != nil {
		return err
	}
	defer done()
	present, err := sumOf(ctx, t.shelf, t.state, f.Name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return t.shelf.put(ctx, t.state, f, content)
	case err != nil:
		return err
	case !isSame(present, f):
		return errTaken
	}
	return t.shelf.sync(t.state, f.Name)
}

func explainWrite(err error) error {
	switch {
	case errors.Is(err, errTaken):
		return web.WithStatus(http.StatusConflict, err)
	case errors.Is(err, vault.ErrDamaged), errors.Is(err, io.ErrUnexpectedEOF):
		return web.WithStatus(http.StatusBadRequest, err)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return web.WithStatus(http.StatusInsufficientStorage, fmt.Errorf("its disk is full, so free some space there: %w", err))
	}
	return err
}

// An arrival is a request's body, whose sender may not fall silent.
type arrival struct {
	controller *http.ResponseController

	// mu is needed because a client of S3 may go on reading after its call has failed.
	mu   sync.Mutex
	body io.Reader
}

func (a *arrival) Read(p []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.body == nil {
		return 0, io.EOF
	}
	_ = a.controller.SetReadDeadline(time.Now().Add(readTimeout))
	n, err := a.body.Read(p)
	if err == nil || errors.Is(err, io.EOF) {
		_ = a.controller.SetReadDeadline(time.Time{}) // or it would end the request during a slow sync
	}
	return n, err
}

// finish discards the rest.
func (a *arrival) finish() {
	_, _ = io.Copy(io.Discard, a) // the answer does not depend on it
	a.mu.Lock()
	defer a.mu.Unlock()
	a.body = nil
}

package vault

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/galestream/gale/internal/manifest"
)

// survey calls ask for each live supervisor's disk and for each shared store, all at once, and joins what they return.
func survey[T any](ctx context.Context, r *Remote, ask func(Place) ([]T, error)) ([]T, error) {
	peers, err := r.peers(ctx)
	if err != nil {
		return nil, err
	}
	var places []Place
	for _, peer := range peers {
		places = append(places, Place{Peer: peer})
		isListed := slices.ContainsFunc(places, func(p Place) bool { return p.IsShared && p.Shared == peer.Shared })
		if peer.Shared != "" && !isListed {
			places = append(places, Place{Peer: peer, IsShared: true})
		}
	}
	answers, problems := make([][]T, len(places)), make([]error, len(places))
	var asking sync.WaitGroup
	for i, place := range places {
		asking.Go(func() {
			answer, err := ask(place)
			if err != nil {
				problems[i] = fmt.Errorf("asking what state is on %s: %w", place.Holder(), err)
				return
			}
			answers[i] = answer
		})
	}
	asking.Wait()
	return slices.Concat(answers...), errors.Join(problems...)
}

// States lists what each live supervisor, and each shared store, holds. Beside an error, it returns what the others said.
func (r *Remote) States(ctx context.Context) ([]Holding, error) {
	return survey(ctx, r, func(place Place) ([]Holding, error) {
		var holdings []Holding
		err := r.getJSON(ctx, place, call{path: Route}, &holdings)
		for i := range holdings {
			holdings[i].Holder = place.Holder()
		}
		return holdings, err
	})
}

// Files lists a state's files in order of name, with their holders but without sums. Where copies differ in size, the
// longest counts. Beside an error, it returns what the others said.
func (r *Remote) Files(ctx context.Context, state State) ([]manifest.File, error) {
	if err := state.Check(); err != nil {
		return nil, err
	}
	copies, err := survey(ctx, r, func(place Place) ([]manifest.File, error) {
		held, err := r.List(ctx, place, state)
		var copies []manifest.File
		for _, file := range held {
			copies = append(copies, manifest.File{Name: file.Name, Size: file.Size, Holders: []string{place.Holder()}})
		}
		return copies, err
	})
	slices.SortStableFunc(copies, func(a, b manifest.File) int { return strings.Compare(a.Name, b.Name) })
	var files []manifest.File
	for _, f := range copies {
		last := len(files) - 1
		switch {
		case last < 0 || files[last].Name != f.Name:
			files = append(files, f)
		case f.Size > files[last].Size:
			files[last] = f
		case f.Size == files[last].Size:
			files[last].Holders = append(files[last].Holders, f.Holders...)
		}
	}
	return files, err
}

// Recover reads one of the manifests that [Remote.Files] lists, whose sum is no longer known. It takes the first copy
// that passes the format's own checksum, and returns f with that copy's sum.
func (r *Remote) Recover(ctx context.Context, state State, f manifest.File) (m *manifest.Manifest, summed manifest.File, err error) {
	err = r.get(ctx, state, f, nil, func(body io.Reader) error {
		var data bytes.Buffer
		summed, err = Sum(f.Name, io.TeeReader(io.LimitReader(body, f.Size), &data))
		if err != nil {
			return err
		}
		summed.Holders = f.Holders
		m, err = decodeManifest(f, &data)
		return err
	})
	return m, summed, err
}

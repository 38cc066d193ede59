package keyed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/store"
)

// A converter turns the encoding of a value of an earlier type into that of today's.
type converter func(old []byte) ([]byte, error)

func (c converter) followedBy(done func()) converter {
	if done == nil {
		return c
	}
	return func(old []byte) ([]byte, error) {
		defer done()
		return c(old)
	}
}

type upgrade struct {
	from, to   reflect.Type
	fromSchema json.RawMessage
	convert    converter
	problem    error
}

// Upgrade converts the values that an earlier program stored as Old.
func Upgrade[Old, New any](convert func(Old) New) Option {
	oldCodec, oldErr := schema.For[Old]()
	newCodec, newErr := schema.For[New]()
	u := &upgrade{from: reflect.TypeFor[Old](), to: reflect.TypeFor[New](), problem: errors.Join(oldErr, newErr)}
	if convert == nil {
		u.problem = errors.New("the function is nil")
	}
	if u.problem != nil {
		return Option{upgrade: u}
	}
	u.fromSchema = oldCodec.Schema()
	u.convert = func(data []byte) (_ []byte, err error) {
		var old Old
		if err := oldCodec.Decode(data, &old); err != nil {
			return nil, err
		}
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the upgrade from %s panicked: %v", u.from, cause)
			}
		}()
		converted := convert(old)
		return newCodec.Append(nil, &converted)
	}
	return Option{upgrade: u}
}

// restore loads the task's tables, and rewrites each state whose type has an upgrade. The rewritten entries are in the run's
// first checkpoint, which is also the first to record the new schema.
func (t *Task) restore(ctx context.Context, stored manifest.Component, upgraded func()) error {
	for _, k := range t.kept {
		convert, err := k.converterFrom(stored.States)
		if err != nil {
			return err
		}
		if convert != nil {
			t.isDirty.Store(true)
			convert = convert.followedBy(upgraded)
		}
		if rows, isTable := k.part.(*table); isTable {
			err = rows.restore(stored.Values[k.Name()], convert)
		} else if convert != nil {
			err = t.rewrite(ctx, k.Name(), convert)
		}
		if err != nil {
			return fmt.Errorf("state %q: %w", k.Name(), err)
		}
	}
	return nil
}

// converterFrom returns nil if what is stored needs no upgrade.
func (d *Declaration) converterFrom(stored []graph.State) (converter, error) {
	place := slices.IndexFunc(stored, func(s graph.State) bool { return s.Name == d.Name() })
	if place < 0 {
		return nil, nil
	}
	chosen, err := schema.ChooseUpgrade(stored[place], d.state)
	if chosen == schema.NoUpgrade {
		return nil, err
	}
	return d.upgrades[chosen], nil
}

func (t *Task) rewrite(ctx context.Context, state string, convert converter) error {
	for entry, err := range t.store.Scan(store.Key{State: state}) {
		if err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		entry.State = state
		entry.Value, err = convert(entry.Value)
		if err != nil {
			return err
		}
		if err := t.store.Put(&entry, store.Unknown); err != nil {
			return err
		}
	}
	return nil
}

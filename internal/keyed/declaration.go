package keyed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/queries"
	"github.com/galestream/gale/internal/schema"
)

// A Declaration is one named state, with the code that handles its type. Its address is its identity.
type Declaration struct {
	state graph.State
	// lifetime is how many milliseconds an entry lasts after its last edit. Zero is for ever.
	lifetime int64
	// upgrades go with state.Upgrades.
	upgrades []converter
	problems []error
	// mark is nil unless the state is queryable.
	mark *queries.Mark
	// countsKeys is set by [Timer.CountingKeys].
	countsKeys bool
	// open makes a task's part of the state: a *cache, *timers or *table.
	open func(*Task) any
}

// State returns what the graph says of d, or why d cannot be kept.
func (d *Declaration) State() (graph.State, error) { return d.state, errors.Join(d.problems...) }

// Name returns the state's name.
func (d *Declaration) Name() string { return d.state.Name }

// QueryMark returns nil unless the state is queryable.
func (d *Declaration) QueryMark() *queries.Mark { return d.mark }

// A Handle is embedded in a public type, to hide a [Declaration] from users.
type Handle struct{ hidden *Declaration }

func (h Handle) declaration() *Declaration { return h.hidden }

// A Declarer embeds a [Handle].
type Declarer interface{ declaration() *Declaration }

// DeclarationOf returns what d hides, or nil if d is nil or was not made by this package.
func DeclarationOf(d Declarer) *Declaration {
	if v := reflect.ValueOf(d); d == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil
	}
	return d.declaration()
}

// An Option is an expiry, an upgrade or a mark for queries.
type Option struct {
	expiry  *time.Duration
	upgrade *upgrade
	mark    *queries.Mark
}

// Queryable makes a state answer queries.
func Queryable(mark queries.Mark) Option { return Option{mark: &mark} }

// ExpireAfter makes an entry vanish that long after its last edit.
func ExpireAfter(lifetime time.Duration) Option { return Option{expiry: &lifetime} }

// validName leaves names that start with "_" to Gale.
const maxNameLength = 128

// namePattern leaves the length out, since a counted repeat of these classes takes megabytes in every process.
var namePattern = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)

func isValidName(name string) bool {
	return namePattern.MatchString(name) && utf8.RuneCountInString(name) <= maxNameLength
}

func declare(name string, kind graph.StateKind) *Declaration {
	d := &Declaration{state: graph.State{Name: name, Kind: kind}}
	if !isValidName(name) {
		d.refuse(errors.New(`its name must be 1 to 128 letters, digits, "_", "." and "-", and start with a letter or a digit`))
	}
	return d
}

func (d *Declaration) refuse(problem error) { d.problems = append(d.problems, problem) }

// holding completes d for values of a type. Wrap turns the schema of a value into that of the state. If the type cannot be
// stored the codec is nil, and no topology that keeps d can be built.
func (d *Declaration) holding(held reflect.Type, options []Option, wrap func(json.RawMessage) json.RawMessage) *schema.Base {
	codec, err := schema.BaseFor(held)
	if err != nil {
		d.refuse(err)
		return nil
	}
	d.state.Schema = wrap(codec.Schema())
	for _, option := range options {
		if option.expiry != nil {
			d.setLifetime(*option.expiry)
		}
		if option.mark != nil {
			d.setMark(option.mark)
		}
		if option.upgrade != nil {
			d.addUpgrade(option.upgrade, held, wrap)
		}
	}
	return codec
}

// caching makes d a state that is kept in a cache.
func (d *Declaration) caching(values valueType, codec codec) {
	d.open = func(t *Task) any { return newCache(t, d, values, codec).watched() }
}

func asItIs(schema json.RawMessage) json.RawMessage { return schema }

func (d *Declaration) setLifetime(lifetime time.Duration) {
	if d.state.Kind == graph.TableState {
		d.refuse(errors.New("the entries of a table do not expire: delete them"))
	}
	if lifetime < time.Millisecond {
		d.refuse(fmt.Errorf("ExpireAfter was given %v, but needs at least 1ms: write a unit, as in 24*time.Hour", lifetime))
	}
	d.lifetime = lifetime.Milliseconds()
}

func (d *Declaration) setMark(mark *queries.Mark) {
	if d.state.Kind == graph.TableState {
		d.refuse(errors.New("a table has no keys that tasks own, so it cannot be queried: read it with `storm state get`"))
	}
	d.mark = mark
}

func (d *Declaration) addUpgrade(u *upgrade, held reflect.Type, wrap func(json.RawMessage) json.RawMessage) {
	if u.problem != nil {
		d.refuse(fmt.Errorf("its upgrade from %s: %w", u.from, u.problem))
		return
	}
	from := wrap(u.fromSchema)
	isFrom := func(schema json.RawMessage) bool { return bytes.Equal(schema, from) }
	switch {
	case u.to != held:
		d.refuse(fmt.Errorf("it holds %s, but its upgrade from %s returns %s", held, u.from, u.to))
	case isFrom(d.state.Schema):
		d.refuse(fmt.Errorf("its upgrade would never run, since %s is stored just as %s is: add or rename a field", u.from, held))
	case slices.ContainsFunc(d.state.Upgrades, isFrom):
		d.refuse(fmt.Errorf("it has two upgrades from types that are stored as %s is", u.from))
	default:
		d.state.Upgrades, d.upgrades = append(d.state.Upgrades, from), append(d.upgrades, u.convert)
	}
}

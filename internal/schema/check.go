package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/graph"
)

// An OwnerlessError says that a stored state is no longer declared. Going on would lose it.
type OwnerlessError struct{ State string }

func (e *OwnerlessError) Error() string {
	return fmt.Sprintf("state %q is stored, but no longer kept: keep it, or give --drop-state to delete it", e.State)
}

// Check says whether a component that declares some states can go on from the stored ones. It joins the errors of
// [CheckChanges] with an [*OwnerlessError] for each of [Ownerless].
func Check(stored, declared []graph.State) error {
	problems := []error{CheckChanges(stored, declared)}
	for _, name := range Ownerless(stored, declared) {
		problems = append(problems, &OwnerlessError{name})
	}
	return errors.Join(problems...)
}

// Ownerless returns the names of the stored states that are not declared.
func Ownerless(stored, declared []graph.State) (names []string) {
	for _, old := range stored {
		if !slices.ContainsFunc(declared, func(s graph.State) bool { return s.Name == old.Name }) {
			names = append(names, old.Name)
		}
	}
	return names
}

// CheckChanges names every change to a state that is both stored and declared, apart from added fields and declared upgrades.
func CheckChanges(stored, declared []graph.State) error {
	var problems []error
	for _, old := range stored {
		place := slices.IndexFunc(declared, func(s graph.State) bool { return s.Name == old.Name })
		if place >= 0 {
			_, err := ChooseUpgrade(old, declared[place])
			problems = append(problems, err)
		}
	}
	return errors.Join(problems...)
}

// NoUpgrade is what [ChooseUpgrade] returns if the stored values can be read as they are.
const NoUpgrade = -1

// ChooseUpgrade returns the place among declared.Upgrades of the one that must convert the stored values. An upgrade from
// exactly the stored type is used even if only fields were added, so that it can fill them in.
func ChooseUpgrade(stored, declared graph.State) (int, error) {
	place, err := chooseUpgrade(stored, declared)
	if err != nil {
		return NoUpgrade, fmt.Errorf("state %q: %w", stored.Name, err)
	}
	return place, nil
}

func chooseUpgrade(stored, declared graph.State) (int, error) {
	if stored.Kind != declared.Kind {
		return 0, fmt.Errorf("it was a %s and is now a %s; give the new one another name", stored.Kind, declared.Kind)
	}
	if len(stored.Schema) == 0 && len(declared.Schema) == 0 {
		return NoUpgrade, nil
	}
	var all []*description
	for _, schema := range slices.Concat([]json.RawMessage{stored.Schema, declared.Schema}, declared.Upgrades) {
		d, err := parse(schema)
		if err != nil {
			return 0, err
		}
		all = append(all, d)
	}
	old, current, upgrades := all[0], all[1], all[2:]
	if reflect.DeepEqual(old, current) {
		return NoUpgrade, nil
	}
	if stored.Kind == graph.MapState && !reflect.DeepEqual(old.Key, current.Key) {
		return 0, fmt.Errorf("the type of a map's keys cannot change, not even by an added field, but was %s and is now %s; "+
			"give the new map another name", old.Key, current.Key)
	}
	if exact := slices.IndexFunc(upgrades, func(d *description) bool { return reflect.DeepEqual(old, d) }); exact >= 0 {
		return exact, nil
	}
	changed := changes(old, current, "")
	if len(changed) == 0 {
		return NoUpgrade, nil
	}
	if wider := slices.IndexFunc(upgrades, func(d *description) bool { return len(changes(old, d, "")) == 0 }); wider >= 0 {
		return wider, nil
	}
	return 0, fmt.Errorf("%s; only added fields need no state.Upgrade from the stored type", strings.Join(changed, ", "))
}

// changes lists what keeps a value that was stored as old from being read as current.
func changes(old, current *description, path string) (found []string) {
	if old.Kind != current.Kind || old.Name != current.Name || old.Len != current.Len || old.Up != current.Up {
		return []string{fmt.Sprintf("%s was %s and is now %s", place(path), old, current)}
	}
	switch old.Kind {
	case kindMap:
		return append(changes(old.Key, current.Key, path+"[key]"), changes(old.Elem, current.Elem, path+"[]")...)
	case kindSlice, kindArray:
		return changes(old.Elem, current.Elem, path+"[]")
	case kindPointer:
		return changes(old.Elem, current.Elem, path)
	case kindStruct:
		for _, name := range slices.Sorted(maps.Keys(old.Fields)) {
			if kept := current.Fields[name]; kept == nil {
				found = append(found, place(path+"."+name)+" is gone")
			} else {
				found = append(found, changes(old.Fields[name], kept, path+"."+name)...)
			}
		}
	}
	return found
}

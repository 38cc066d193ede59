package queries

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/value"
)

// OfBolt describes a bolt's state. With one field in the grouping, the type of its keys is that field's. With
// any other number, it is a struct or an array of the fields, in the grouping's order.
func OfBolt(bolt *graph.Component, state graph.State, mark Mark) (Queryable, error) {
	key := mark.Key
	fields := bolt.KeyFields()
	partsOf := parts
	if fields == 1 {
		partsOf = func(key reflect.Value) []reflect.Value { return []reflect.Value{key} }
	}
	zero := reflect.New(key).Elem()
	if fields != 1 && (!isCompound(key) || len(partsOf(zero)) != fields) {
		return Queryable{}, fmt.Errorf("its grouping has %d fields, so query.By needs a struct of that many, not %s", fields, key)
	}
	if slices.ContainsFunc(partsOf(zero), func(part reflect.Value) bool { return part.Kind() == reflect.Interface }) {
		return Queryable{}, fmt.Errorf("query.By was given %s, but a query's text cannot say what type an interface holds", key)
	}
	encode := func(key reflect.Value) (values value.Value, err error) {
		for _, part := range partsOf(key) {
			values, err = value.Append(values, part.Interface())
			if err != nil {
				return nil, err
			}
		}
		return values, nil
	}
	if _, err := encode(zero); err != nil {
		return Queryable{}, fmt.Errorf("no tuple can have the key that query.By was given: it holds %w", err)
	}
	return Queryable{Name: bolt.ID + ":" + state.Name, Component: bolt.ID, State: state, Mark: mark, Encode: encode}, nil
}

package sql

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A field is the part of a struct that stands for a column.
type field struct {
	column string
	// path is for [reflect.Value.FieldByIndex].
	path   []int
	isJSON bool
}

var (
	timeType    = reflect.TypeFor[time.Time]()
	valuerType  = reflect.TypeFor[driver.Valuer]()
	scannerType = reflect.TypeFor[sql.Scanner]()
)

// fieldsOf lists a struct's columns, with those of the structs that it embeds. A field's type must be a plain one, or
// else implement custom, which is [driver.Valuer] for writing and [sql.Scanner] for reading.
func fieldsOf(t, custom reflect.Type) ([]field, error) {
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("a row must be a struct with a field for each column, and %v is not", t)
	}
	var fields []field
	for f := range t.Fields() {
		name, option, _ := strings.Cut(f.Tag.Get("db"), ",")
		switch {
		case name == "-":
		case f.Anonymous && f.Type.Kind() == reflect.Struct && option == "" && !isColumnType(f.Type, custom):
			inner, err := fieldsOf(f.Type, custom)
			if err != nil {
				return nil, err
			}
			for _, embedded := range inner {
				embedded.path = slices.Concat(f.Index, embedded.path)
				fields = append(fields, embedded)
			}
		case !f.IsExported():
		case option != "" && option != "json":
			return nil, fmt.Errorf("%v.%s has the option %q in its db tag, and the only one is json", t, f.Name, option)
		case option == "" && !isColumnType(f.Type, custom):
			return nil, fmt.Errorf("%v.%s is a %v, which no column holds: tag it `db:\",json\"` or `db:\"-\"`, or make it a %v",
				t, f.Name, f.Type, custom)
		case name == "":
			fields = append(fields, field{snakeCase(f.Name), f.Index, option == "json"})
		default:
			fields = append(fields, field{name, f.Index, option == "json"})
		}
	}
	if len(fields) == 0 {
		return nil, fmt.Errorf("%v has no exported field, so it has no columns", t)
	}
	for i, f := range fields {
		if indexOfColumn(fields, f.column) != i {
			return nil, fmt.Errorf("%v has two fields for the column %s: change the db tag of one", t, f.column)
		}
	}
	return fields, nil
}

func indexOfColumn(fields []field, name string) int {
	return slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.column, name) })
}

func isColumnType(t, custom reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	zero := reflect.Zero(t)
	isNumber := zero.CanInt() || zero.CanUint() || zero.CanFloat()
	isBytes := t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
	// Since Go 1.27, database/sql itself converts the standard library's UUID, which has no methods for that.
	isUUID := t.PkgPath() == "uuid" && t.Name() == "UUID"
	isPlain := isNumber || isBytes || isUUID || t.Kind() == reflect.String || t.Kind() == reflect.Bool || t == timeType
	return isPlain || reflect.PointerTo(t).Implements(custom)
}

var (
	endOfAcronym = regexp.MustCompile(`(\p{Lu})(\p{Lu}\p{Ll}{2})`)
	startOfWord  = regexp.MustCompile(`([\p{Ll}\d])(\p{Lu})`)
)

// snakeCase makes UserID user_id, and HTTPStatus http_status.
func snakeCase(name string) string {
	name = endOfAcronym.ReplaceAllString(name, "${1}_$2")
	return strings.ToLower(startOfWord.ReplaceAllString(name, "${1}_$2"))
}

// valueIn returns the field of an addressable struct as a plain value: nil, a bool, an int64, a uint64 that is too large
// for that, a float64, a string, a []byte, a time.Time or a time.Duration.
func (f field) valueIn(record reflect.Value) (any, error) {
	v := record.FieldByIndex(f.path)
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			return nil, nil
		}
		v = v.Elem()
	}
	if f.isJSON {
		text, err := json.Marshal(v.Addr().Interface())
		return string(text), err
	}
	switch typed := v.Addr().Interface().(type) {
	case *time.Time:
		return *typed, nil
	case *time.Duration:
		return *typed, nil
	case driver.Valuer:
		return driver.DefaultParameterConverter.ConvertValue(typed)
	}
	switch {
	case v.CanInt():
		return v.Int(), nil
	case v.CanUint() && v.Uint() > math.MaxInt64:
		return v.Uint(), nil
	case v.Kind() == reflect.Float32:
		return shortestFloat32(v.Float()), nil
	}
	return driver.DefaultParameterConverter.ConvertValue(v.Interface())
}

// shortestFloat32 rounds to a float32, and returns the number that this prints as: 0.1, and not 0.10000000149.
func shortestFloat32(number float64) float64 {
	shortest, _ := strconv.ParseFloat(strconv.FormatFloat(float64(float32(number)), 'g', -1, 32), 64)
	return shortest
}

// asText writes a plain value that is no time.
func asText(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case []byte:
		return string(v)
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		if math.IsInf(v, 0) {
			return strings.TrimPrefix(fmt.Sprint(v), "+") + "inity"
		}
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

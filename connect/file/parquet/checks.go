package parquet

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/galestream/gale/connect/file/internal/inspect"
)

// This file finds the types and the values that parquet-go would drop or change without an error.

// checkType writes a row, since parquet-go finds some of a type's faults only then.
func checkType[T any]() (err error) {
	t := reflect.TypeFor[T]()
	if t.Kind() != reflect.Struct {
		return fmt.Errorf("a Parquet row must be a struct with a field for each column, and %v is not", t)
	}
	defer func() {
		if cause := recover(); cause != nil { // parquet-go's way to refuse a type or a tag
			err = fmt.Errorf("%v cannot be written as Parquet: %v", t, cause)
		}
	}()
	_, err = parquetgo.NewGenericWriter[T](io.Discard).Write(make([]T, 1))
	if err != nil {
		return err
	}
	return findLoss(t, "")
}

// findLoss takes a type that parquet-go has accepted, with the options of the field that it is in.
func findLoss(t reflect.Type, options string) error {
	switch {
	case strings.Contains(options, "json") || strings.Contains(options, "variant") || t == reflect.TypeFor[time.Time]():
		return nil
	case t == reflect.TypeFor[time.Duration]() && coarseTimeOption.MatchString(options):
		return fmt.Errorf("a %v is written in nanoseconds, whatever the tag says: tag it time(nanosecond)", t)
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return findLoss(t.Elem(), options)
	case reflect.Map:
		return cmp.Or(findLoss(t.Key(), ""), findLoss(t.Elem(), options))
	case reflect.Interface:
		return leftOutError(t)
	case reflect.Struct:
		return findLossInFields(t)
	default:
		return nil
	}
}

func findLossInFields(t reflect.Type) error {
	if t.Size() > 0 && !slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported) {
		return leftOutError(t)
	}
	for field := range t.Fields() {
		var err error
		switch {
		case field.Tag.Get("parquet") == "-":
		case field.Anonymous: // only its exported fields are written, even if it is a time
			err = findLossInFields(field.Type)
		case field.IsExported():
			err = findLoss(field.Type, optionsOf(field.Tag))
		}
		if err != nil {
			return fmt.Errorf("field %s: %w", field.Name, err)
		}
	}
	return nil
}

func leftOutError(t reflect.Type) error {
	return fmt.Errorf("%v has no exported field, so Parquet would have nothing of it: "+
		"give the field a name and a plain type, or the tag `parquet:\",json\"` or `parquet:\"-\"`", t)
}

var (
	coarseTimeOption = regexp.MustCompile(`\btime\((milli|micro)`)
	widthOption      = regexp.MustCompile(`\b(u?)int\((\d+)\)`)
)

func optionsOf(tag reflect.StructTag) string {
	_, options, _ := strings.Cut(tag.Get("parquet"), ",")
	return options + tag.Get("parquet-element") + tag.Get("parquet-key") + tag.Get("parquet-value")
}

// hasFussyColumn reports whether parquet-go may panic at some values: those that JSON cannot hold, or of a wrong length.
func hasFussyColumn(node parquetgo.Node) bool {
	if node.Leaf() {
		return node.Type().Kind() == parquetgo.FixedLenByteArray || node.Type().String() == "JSON"
	}
	return slices.ContainsFunc(node.Fields(), func(field parquetgo.Field) bool { return hasFussyColumn(field) })
}

// checkValue refuses text that would make readers reject the whole file, and a number or a time that would overflow into another.
func checkValue(value reflect.Value, tag reflect.StructTag) error {
	if value.CanInt() || value.CanUint() {
		return checkWidth(value, tag)
	}
	options := optionsOf(tag)
	if value.Kind() == reflect.String {
		if strings.Contains(options, "bytes") {
			return nil
		}
		return inspect.UTF8(value, tag)
	}
	at, _ := reflect.TypeAssert[time.Time](value)
	isCoarser := (strings.Contains(options, "timestamp") || strings.Contains(options, "date")) && !strings.Contains(options, "nanosecond")
	isNull := at.IsZero() && strings.Contains(options, "optional")
	if isCoarser || isNull || time.Unix(0, at.UnixNano()).Equal(at) {
		return nil
	}
	return fmt.Errorf("%v does not fit in nanoseconds since 1970: add timestamp(microsecond) to the field's tag, "+
		"or optional if a zero time means none", at)
}

// checkWidth refuses an integer that does not fit a tag such as int(32).
func checkWidth(value reflect.Value, tag reflect.StructTag) error {
	if !strings.Contains(string(tag), "int(") {
		return nil
	}
	width := widthOption.FindStringSubmatch(string(tag))
	if width == nil {
		return nil
	}
	var digits string
	if value.CanInt() {
		digits = strconv.FormatInt(value.Int(), 10)
	} else {
		digits = strconv.FormatUint(value.Uint(), 10)
	}
	bits, _ := strconv.Atoi(width[2]) // parquet-go has accepted the tag
	var err error
	if width[1] == "u" {
		_, err = strconv.ParseUint(digits, 10, bits)
	} else {
		_, err = strconv.ParseInt(digits, 10, bits)
	}
	if err != nil {
		return fmt.Errorf("%s does not fit in %s: widen the field's tag", digits, width[0])
	}
	return nil
}

package value

import (
	"fmt"
	"math"
	"reflect"
	"sync"
	"time"
)

// maxSurveyDepth stops a value that contains itself, which would overflow the encoder's stack. It is well above
// maxDepth because pointers and embedded structs count here, and not in the encoding.
const maxSurveyDepth = 10 * maxDepth

var timeType = reflect.TypeFor[time.Time]()

// A survey looks through an object before it is encoded, for what its type alone does not show.
type survey struct {
	// uneven is set if an equal object could have another encoding: see [unevenMark].
	uneven bool
	// wrappedTimes has the binary form of each time that a struct only embeds.
	wrappedTimes map[string]bool
}

func (s *survey) visit(v reflect.Value, depth int) error {
	if depth > maxSurveyDepth {
		return errTooDeep
	}
	switch v.Kind() {
	case reflect.Float32, reflect.Float64:
		if v.Float() == 0 && math.Signbit(v.Float()) {
			s.uneven = true
		}
	case reflect.Pointer, reflect.Interface:
		return s.visit(v.Elem(), depth+1)
	case reflect.Struct:
		return s.visitStruct(v, depth+1)
	case reflect.Slice, reflect.Array:
		return s.visitList(v, depth+1)
	case reflect.Map:
		return s.visitMap(v, depth+1)
	}
	return nil
}

func (s *survey) visitStruct(v reflect.Value, depth int) error {
	if v.Type() == timeType {
		instant, _ := reflect.TypeAssert[time.Time](v)
		return s.visitTime(instant)
	}
	layout := layoutOf(v.Type())
	if layout.wrappedTime != nil {
		s.visitWrappedTime(v, layout.wrappedTime)
	}
	for _, i := range layout.fields {
		if err := s.visit(v.Field(i), depth); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) visitList(v reflect.Value, depth int) error {
	if isInert(v.Type().Elem()) || layoutOf(v.Type()).encodesItself {
		return nil
	}
	for i := range v.Len() {
		if err := s.visit(v.Index(i), depth); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) visitMap(v reflect.Value, depth int) error {
	if isInert(v.Type().Key()) && isInert(v.Type().Elem()) || layoutOf(v.Type()).encodesItself {
		return nil
	}
	for entries := v.MapRange(); entries.Next(); {
		if err := s.visit(entries.Key(), depth); err != nil {
			return err
		}
		if err := s.visit(entries.Value(), depth); err != nil {
			return err
		}
	}
	return nil
}

// visitTime refuses what RFC 3339, the form of a time in an object, cannot express.
func (s *survey) visitTime(t time.Time) error {
	const minute, day = 60, 24 * 60 * 60
	_, offset := t.Zone()
	switch {
	case t.IsZero(): // It is written as null, whatever its zone.
	case t.Year() < 0 || t.Year() > 9999:
		return fmt.Errorf("a time is in the year %d, and only 0 to 9999 can be written; were milliseconds taken for seconds?", t.Year())
	case offset%minute != 0 || offset <= -day || offset >= day:
		return fmt.Errorf("a time is %d seconds ahead of UTC, and only whole minutes below a day can be written; call its UTC method", offset)
	case offset != 0:
		s.uneven = true
	}
	return nil
}

// visitWrappedTime notes a time that is written in its binary form, which only a tag tells from other bytes.
func (s *survey) visitWrappedTime(wrapper reflect.Value, index []int) {
	field, err := wrapper.FieldByIndexErr(index)
	if err != nil || field.Kind() == reflect.Pointer && field.IsNil() {
		return
	}
	instant, _ := reflect.TypeAssert[time.Time](reflect.Indirect(field))
	binary, _ := instant.MarshalBinary() // the encoder reports a failure
	if s.wrappedTimes == nil {
		s.wrappedTimes = map[string]bool{}
	}
	s.uneven, s.wrappedTimes[string(binary)] = true, true
}

// isInert reports whether t is a bool, an integer or a string, in which a survey has nothing to find.
func isInert(t reflect.Type) bool { return t.Kind() <= reflect.Uintptr || t.Kind() == reflect.String }

// A layout is what a survey needs to know of a type.
type layout struct {
	encodesItself bool
	// fields are those of a struct that the library encodes.
	fields []int
	// wrappedTime leads to the time in a struct that only embeds one, and so inherits its MarshalBinary.
	wrappedTime []int
}

var layouts sync.Map // reflect.Type → *layout

func layoutOf(t reflect.Type) *layout {
	cached, found := layouts.Load(t)
	if !found {
		cached = newLayout(t)
		layouts.Store(t, cached)
	}
	return cached.(*layout)
}

func newLayout(t reflect.Type) *layout {
	l := &layout{encodesItself: encodesItself(t)}
	if t.Kind() != reflect.Struct {
		return l
	}
	if l.encodesItself {
		field, found := t.FieldByName("Time")
		if found && field.Anonymous && pointee(field.Type) == timeType {
			l.wrappedTime = field.Index
		}
		return l
	}
	for field := range t.Fields() {
		isInlined := field.Anonymous && pointee(field.Type).Kind() == reflect.Struct
		if (field.IsExported() || isInlined) && field.Tag.Get("cbor") != "-" {
			l.fields = append(l.fields, field.Index[0])
		}
	}
	return l
}

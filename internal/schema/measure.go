package schema

import (
	"reflect"
	"unsafe"
)

// A measurement adds up the memory that a value refers to.
type measurement struct {
	bytes, steps int
	depth        int
	// seen holds what has been reached at more than trustedDepth. It ends the walk of a value that contains itself.
	seen map[unsafe.Pointer]bool
}

// trustedDepth is how deep a walk goes before it looks out for cycles, which costs an allocation.
const trustedDepth = 8

// Go's allocator rounds sizes up, and its maps have a header, groups of eight slots, and slots to spare.
const (
	allocationGrain = 8
	mapHeaderBytes  = 48
	mapGroupSlots   = 8
	mapSlotsPerItem = 1.6
)

func (m *measurement) allocated(bytes int) {
	m.steps++
	m.bytes += (bytes + bytes/16 + allocationGrain - 1) &^ (allocationGrain - 1)
}

// enter reports whether what is at address must still be walked. If so, the caller lowers depth afterwards.
func (m *measurement) enter(address unsafe.Pointer) bool {
	if address == nil || m.depth >= maxDepth || m.seen[address] {
		return false
	}
	if m.depth >= trustedDepth && m.seen == nil {
		m.seen = map[unsafe.Pointer]bool{}
	}
	if m.seen != nil {
		m.seen[address] = true
	}
	m.depth++
	return true
}

type measurer = func(m *measurement, p unsafe.Pointer)

// measurers holds a place for each type that has been begun, so that a type can contain itself.
type measurers map[reflect.Type]*measurer

// measurerOf returns nil for a type that refers to nothing. It follows a type's real fields, also if the type encodes itself,
// but not interfaces or fields that are left out, whose memory others are likely to share and change.
func measurerOf(t reflect.Type) measurer { return *measurers{}.of(t) }

func (known measurers) of(t reflect.Type) *measurer {
	if begun := known[t]; begun != nil {
		return begun
	}
	result := new(measurer)
	known[t] = result
	if refers(t) {
		*result = known.build(t)
	}
	return result
}

func refers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.String, reflect.Slice, reflect.Map, reflect.Pointer:
		return true
	case reflect.Array:
		return refers(t.Elem())
	case reflect.Struct:
		if kindOf(t) == kindTime {
			return false
		}
		for _, field := range storedFields(t) {
			if refers(field.Type) {
				return true
			}
		}
	}
	return false
}

func (known measurers) build(t reflect.Type) measurer {
	switch t.Kind() {
	case reflect.String:
		return func(m *measurement, p unsafe.Pointer) { m.allocated(len(*(*string)(p))) }
	case reflect.Array:
		item, size, n := known.of(t.Elem()), t.Elem().Size(), t.Len()
		return func(m *measurement, p unsafe.Pointer) { m.items(*item, p, size, n) }
	case reflect.Slice:
		item, size := known.of(t.Elem()), t.Elem().Size()
		return func(m *measurement, p unsafe.Pointer) {
			if first, length, capacity := itemsAt(p); m.enter(first) {
				m.allocated(capacity * int(size))
				m.items(*item, first, size, length)
				m.depth--
			}
		}
	case reflect.Pointer:
		target, size := known.of(t.Elem()), t.Elem().Size()
		return func(m *measurement, p unsafe.Pointer) {
			if address := *(*unsafe.Pointer)(p); m.enter(address) {
				m.allocated(int(size))
				m.items(*target, address, size, 1)
				m.depth--
			}
		}
	case reflect.Map:
		return known.buildMap(t)
	default:
		return known.buildStruct(t)
	}
}

func (m *measurement) items(item measurer, first unsafe.Pointer, size uintptr, n int) {
	if item == nil {
		return
	}
	m.steps += n
	for i := range n {
		item(m, unsafe.Add(first, uintptr(i)*size))
	}
}

func (known measurers) buildMap(t reflect.Type) measurer {
	key, elem := known.of(t.Key()), known.of(t.Elem())
	slotBytes := int(t.Key().Size()+t.Elem().Size()) + 1
	return func(m *measurement, p unsafe.Pointer) {
		entries := reflect.NewAt(t, p).Elem()
		if !m.enter(entries.UnsafePointer()) {
			return
		}
		m.allocated(mapHeaderBytes + slotBytes*max(mapGroupSlots, int(mapSlotsPerItem*float64(entries.Len()))))
		if *key != nil || *elem != nil {
			k, v := reflect.New(t.Key()), reflect.New(t.Elem())
			for each := entries.MapRange(); each.Next(); {
				k.Elem().SetIterKey(each)
				v.Elem().SetIterValue(each)
				m.items(*key, k.UnsafePointer(), 0, 1)
				m.items(*elem, v.UnsafePointer(), 0, 1)
			}
		}
		m.depth--
	}
}

func (known measurers) buildStruct(t reflect.Type) measurer {
	var parts []*measurer
	var offsets []uintptr
	for _, field := range storedFields(t) {
		if refers(field.Type) {
			parts, offsets = append(parts, known.of(field.Type)), append(offsets, field.Offset)
		}
	}
	return func(m *measurement, p unsafe.Pointer) {
		for i, part := range parts {
			(*part)(m, unsafe.Add(p, offsets[i]))
		}
	}
}

package schema

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/galestream/gale/internal/cbortype"
)

// itemsAt returns the address of the first item of the slice at p, and its length and capacity.
func itemsAt(p unsafe.Pointer) (first unsafe.Pointer, length, capacity int) {
	header := *(*[]struct{})(p)
	return unsafe.Pointer(unsafe.SliceData(header)), len(header), cap(header)
}

func encodeItems(dst []byte, item *coder, first unsafe.Pointer, size uintptr, n, depth int) (_ []byte, err error) {
	dst = appendHead(dst, cbortype.Array, uint64(n))
	for i := 0; i < n && err == nil; i++ {
		dst, err = item.encode(dst, unsafe.Add(first, uintptr(i)*size), depth)
	}
	return dst, err
}

func decodeItems(r *reader, item *coder, first unsafe.Pointer, size uintptr, n int) {
	for i := 0; i < n && r.err == nil; i++ {
		item.decode(r, unsafe.Add(first, uintptr(i)*size))
	}
}

func arrayCoder(t reflect.Type, item *coder) coder {
	size, n := t.Elem().Size(), t.Len()
	return coder{
		encode: func(dst []byte, p unsafe.Pointer, depth int) ([]byte, error) {
			return encodeItems(dst, item, p, size, n, depth)
		},
		decode: func(r *reader, p unsafe.Pointer) {
			r.array(n)
			decodeItems(r, item, p, size, n)
		},
	}
}

func sliceCoder(t reflect.Type, item *coder) coder {
	size := t.Elem().Size()
	return coder{
		encode: func(dst []byte, p unsafe.Pointer, depth int) ([]byte, error) {
			if depth >= maxDepth {
				return nil, errTooDeep
			}
			first, n, _ := itemsAt(p)
			return encodeItems(dst, item, first, size, n, depth+1)
		},
		decode: func(r *reader, p unsafe.Pointer) {
			n := r.count(cbortype.Array)
			if n == 0 || !r.descend() {
				return
			}
			slice := reflect.NewAt(t, p).Elem()
			slice.Grow(n)
			slice.SetLen(n)
			decodeItems(r, item, slice.UnsafePointer(), size, n)
			r.depth--
		},
	}
}

func pointerCoder(t reflect.Type, target *coder) coder {
	return coder{
		encode: func(dst []byte, p unsafe.Pointer, depth int) ([]byte, error) {
			address := *(*unsafe.Pointer)(p)
			if address == nil {
				return append(dst, cborNull), nil
			}
			if depth >= maxDepth {
				return nil, errTooDeep
			}
			if t.Elem().Kind() == reflect.Map && reflect.NewAt(t.Elem(), address).Elem().IsNil() {
				// A nil map's null would be read as a nil pointer.
				return append(dst, cbortype.Map), nil
			}
			return target.encode(dst, address, depth+1)
		},
		decode: func(r *reader, p unsafe.Pointer) {
			if r.skip(cborNull) || !r.descend() {
				return
			}
			address := reflect.New(t.Elem()).UnsafePointer()
			target.decode(r, address)
			*(*unsafe.Pointer)(p) = address
			r.depth--
		},
	}
}

// mapCoder keeps an empty map apart from a nil one, since only one of them can be assigned to. It sorts the entries, so
// that equal maps have equal bytes.
func mapCoder(t reflect.Type, key, elem *coder) coder {
	return coder{
		encode: func(dst []byte, p unsafe.Pointer, depth int) (_ []byte, err error) {
			m := reflect.NewAt(t, p).Elem()
			if m.IsNil() {
				return append(dst, cborNull), nil
			}
			if depth >= maxDepth {
				return nil, errTooDeep
			}
			k, v := reflect.New(t.Key()), reflect.New(t.Elem())
			entries := make([][]byte, 0, m.Len())
			var all []byte
			for each := m.MapRange(); each.Next(); {
				k.Elem().SetIterKey(each)
				v.Elem().SetIterValue(each)
				start := len(all)
				if all, err = key.encode(all, k.UnsafePointer(), depth+1); err != nil {
					return nil, err
				}
				if all, err = elem.encode(all, v.UnsafePointer(), depth+1); err != nil {
					return nil, err
				}
				entries = append(entries, all[start:])
			}
			slices.SortFunc(entries, bytes.Compare)
			dst = appendHead(dst, cbortype.Map, uint64(len(entries)))
			for _, entry := range entries {
				dst = append(dst, entry...)
			}
			return dst, nil
		},
		decode: func(r *reader, p unsafe.Pointer) {
			if r.skip(cborNull) || !r.descend() {
				return
			}
			n := r.count(cbortype.Map)
			m := reflect.MakeMapWithSize(t, n)
			k, v := reflect.New(t.Key()), reflect.New(t.Elem())
			for i := 0; i < n && r.err == nil; i++ {
				k.Elem().SetZero()
				v.Elem().SetZero()
				key.decode(r, k.UnsafePointer())
				elem.decode(r, v.UnsafePointer())
				m.SetMapIndex(k.Elem(), v.Elem())
			}
			reflect.NewAt(t, p).Elem().Set(m)
			r.depth--
		},
	}
}

func (known compiler) structCoder(t reflect.Type) coder {
	type field struct {
		*coder
		name   []byte
		offset uintptr
	}
	var fields []field
	byName := map[string]field{}
	for _, stored := range storedFields(t) {
		f := field{known.compile(stored.Type), appendString(nil, stored.Name), stored.Offset}
		fields, byName[stored.Name] = append(fields, f), f
	}
	return coder{
		encode: func(dst []byte, p unsafe.Pointer, depth int) (_ []byte, err error) {
			dst = appendHead(dst, cbortype.Map, uint64(len(fields)))
			for _, f := range fields {
				if dst, err = f.encode(append(dst, f.name...), unsafe.Add(p, f.offset), depth); err != nil {
					return nil, err
				}
			}
			return dst, nil
		},
		decode: func(r *reader, p unsafe.Pointer) {
			for range r.count(cbortype.Map) {
				name := r.bytes()
				f, isKnown := byName[string(name)]
				if !isKnown {
					r.fail(fmt.Errorf("%s lacks the stored field %.100q", t, name))
					return
				}
				f.decode(r, unsafe.Add(p, f.offset))
			}
		},
	}
}

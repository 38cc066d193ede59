package pack

import (
	"encoding/binary"
	"reflect"
	"time"
	"unsafe"
)

const lengthSize = 4

// A reader takes apart one record. The data was written by this program, and links are authenticated, so it is trusted
// to be whole.
type reader struct {
	data []byte
	at   int
	// text is a copy of data from textStart on, made for the first string. All the record's strings are parts of it, so they
	// cost one allocation together, and keep no batch in memory.
	text      string
	textStart int
}

func (r *reader) take(n int) []byte {
	r.at += n
	return r.data[r.at-n : r.at]
}

func (r *reader) length() int { return int(binary.LittleEndian.Uint32(r.take(lengthSize))) }

// read fills in the zero value at base.
func (r *reader) read(steps []step, base unsafe.Pointer) (err error) {
	for i := range steps {
		s := &steps[i]
		p := unsafe.Add(base, s.offset)
		switch s.action {
		case copyBytes:
			copy(unsafe.Slice((*byte)(p), s.size), r.take(int(s.size)))
		case packString:
			*(*string)(p) = r.string()
		case packTime:
			err = r.readTime(s, p)
		case packSlice:
			err = r.readSlice(s, p)
		case packPointer:
			err = r.readPointer(s, p)
		case useStoredForm:
			err = s.stored.Decode(r.take(r.length()), p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// maxShared is the most bytes that one string may keep in memory for the sake of its neighbours.
const maxShared = 512

func (r *reader) string() string {
	n := r.length()
	if n == 0 {
		return ""
	}
	if r.text == "" {
		if len(r.data)-r.at > maxShared {
			return string(r.take(n))
		}
		r.text, r.textStart = string(r.data[r.at:]), r.at
	}
	r.at += n
	return r.text[r.at-n-r.textStart : r.at-r.textStart]
}

func (r *reader) readTime(s *step, p unsafe.Pointer) error {
	zone := r.take(1)[0]
	if zone == inOtherZone {
		return s.stored.Decode(r.take(r.length()), p)
	}
	seconds := int64(binary.LittleEndian.Uint64(r.take(8)))
	t := time.Unix(seconds, int64(r.length()))
	if zone == inUTC {
		t = t.UTC()
	}
	*(*time.Time)(p) = t
	return nil
}

func (r *reader) readSlice(s *step, p unsafe.Pointer) error {
	length := r.length() - 1
	if length < 0 {
		return nil
	}
	slice := reflect.NewAt(s.goType, p).Elem()
	if length == 0 {
		slice.Set(reflect.MakeSlice(s.goType, 0, 0))
		return nil
	}
	slice.Grow(length)
	// Spare capacity would let two branches append into the same memory.
	header := (*sliceHeader)(p)
	header.length, header.capacity = length, length

	if isOneCopy(s.inner, s.size) {
		size := length * int(s.size)
		copy(unsafe.Slice((*byte)(header.items), size), r.take(size))
		return nil
	}
	for i := range uintptr(length) {
		if err := r.read(s.inner, unsafe.Add(header.items, i*s.size)); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readPointer(s *step, p unsafe.Pointer) error {
	if r.take(1)[0] == 0 {
		return nil
	}
	target := reflect.New(s.goType).UnsafePointer()
	*(*unsafe.Pointer)(p) = target
	return r.read(s.inner, target)
}

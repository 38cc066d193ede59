package pack

import (
	"encoding/binary"
	"time"
	"unsafe"
)

// A time starts with one of these.
const (
	inUTC byte = iota
	inLocalZone
	inOtherZone
)

// sliceHeader is how every slice lies in memory.
type sliceHeader struct {
	items            unsafe.Pointer
	length, capacity int
}

func write(dst []byte, steps []step, base unsafe.Pointer) (_ []byte, err error) {
	for i := range steps {
		s := &steps[i]
		p := unsafe.Add(base, s.offset)
		switch s.action {
		case copyBytes:
			dst = append(dst, unsafe.Slice((*byte)(p), s.size)...)
		case packString:
			text := *(*string)(p)
			dst = append(appendLength(dst, len(text)), text...)
		case packTime:
			dst, err = writeTime(dst, s, p)
		case packSlice:
			dst, err = writeSlice(dst, s, (*sliceHeader)(p))
		case packPointer:
			dst, err = writePointer(dst, s, *(*unsafe.Pointer)(p))
		case useStoredForm:
			dst, err = writeStored(dst, s, p)
		}
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func appendLength(dst []byte, n int) []byte { return binary.LittleEndian.AppendUint32(dst, uint32(n)) }

func writeTime(dst []byte, s *step, p unsafe.Pointer) ([]byte, error) {
	t := (*time.Time)(p)
	switch t.Location() {
	case time.UTC:
		dst = append(dst, inUTC)
	case time.Local:
		dst = append(dst, inLocalZone)
	default:
		return writeStored(append(dst, inOtherZone), s, p)
	}
	dst = binary.LittleEndian.AppendUint64(dst, uint64(t.Unix()))
	return appendLength(dst, t.Nanosecond()), nil
}

// writeSlice starts with 0 for nil, and otherwise with one more than the length.
func writeSlice(dst []byte, s *step, slice *sliceHeader) (_ []byte, err error) {
	if slice.items == nil {
		return appendLength(dst, 0), nil
	}
	dst = appendLength(dst, slice.length+1)
	if isOneCopy(s.inner, s.size) {
		return append(dst, unsafe.Slice((*byte)(slice.items), uintptr(slice.length)*s.size)...), nil
	}
	for i := range uintptr(slice.length) {
		dst, err = write(dst, s.inner, unsafe.Add(slice.items, i*s.size))
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func writePointer(dst []byte, s *step, target unsafe.Pointer) ([]byte, error) {
	if target == nil {
		return append(dst, 0), nil
	}
	return write(append(dst, 1), s.inner, target)
}

func writeStored(dst []byte, s *step, p unsafe.Pointer) ([]byte, error) {
	start := len(dst)
	dst, err := s.stored.Append(appendLength(dst, 0), p)
	if err != nil {
		return nil, err
	}
	appendLength(dst[:start], len(dst)-start-lengthSize)
	return dst, nil
}

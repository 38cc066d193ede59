package schema

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/galestream/gale/internal/cbortype"
)

// First bytes, and tags.
const (
	cborFalse     = 0xf4
	cborTrue      = 0xf5
	cborNull      = 0xf6
	cborUndefined = 0xf7
	cborFloat32   = 0xfa
	cborFloat64   = 0xfb

	tagPositive = 2
	tagNegative = 3
)

// maxDepth limits how many pointers, slices and maps may lie inside one another. It stops at a value that contains itself.
const maxDepth = 10_000

var (
	errTooDeep = fmt.Errorf("the value contains itself, or is nested more than %d deep", maxDepth)
	errCut     = errors.New("the stored value is cut short")
)

func appendHead(dst []byte, major byte, n uint64) []byte {
	switch {
	case n < 24:
		return append(dst, major|byte(n))
	case n <= math.MaxUint8:
		return append(dst, major|24, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, major|25), uint16(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(dst, major|26), uint32(n))
	default:
		return binary.BigEndian.AppendUint64(append(dst, major|27), n)
	}
}

func appendInt(dst []byte, n int64) []byte {
	if n < 0 {
		return appendHead(dst, cbortype.Negative, uint64(^n))
	}
	return appendHead(dst, cbortype.Uint, uint64(n))
}

func appendBytes(dst, content []byte) []byte {
	return append(appendHead(dst, cbortype.Bytes, uint64(len(content))), content...)
}

// appendString writes a string that is not UTF-8 as bytes, since CBOR's text must be.
func appendString(dst []byte, s string) []byte {
	major := cbortype.Text
	if !utf8.ValidString(s) {
		major = cbortype.Bytes
	}
	return append(appendHead(dst, major, uint64(len(s))), s...)
}

// A reader takes items from the front of data. After its first error it returns only zeros.
type reader struct {
	data  []byte
	depth int
	err   error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.data = nil
}

// end returns the first error, or one for bytes that are left over.
func (r *reader) end() error {
	if len(r.data) > 0 {
		return fmt.Errorf("the stored value is followed by %d more bytes", len(r.data))
	}
	return r.err
}

// descend counts one more level, and reports whether to go on. The caller then lowers depth again.
func (r *reader) descend() bool {
	r.depth++
	if r.depth > maxDepth {
		r.fail(errTooDeep)
	}
	return r.err == nil
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.data)) {
		r.fail(errCut)
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

// skip takes the next byte if it is first.
func (r *reader) skip(first byte) bool {
	if len(r.data) == 0 || r.data[0] != first {
		return false
	}
	r.data = r.data[1:]
	return true
}

func (r *reader) nextIs(major byte) bool { return len(r.data) > 0 && r.data[0]&cbortype.Mask == major }

func (r *reader) unexpected() {
	if len(r.data) == 0 {
		r.fail(errCut)
	} else {
		r.fail(fmt.Errorf("the stored value is of another type: an item starts with %#02x", r.data[0]))
	}
}

func (r *reader) head(major byte) uint64 {
	if !r.nextIs(major) || r.data[0]&^cbortype.Mask > 27 {
		r.unexpected()
		return 0
	}
	short := r.take(1)[0] &^ cbortype.Mask
	if short < 24 {
		return uint64(short)
	}
	return r.bigEndian(1 << (short - 24))
}

func (r *reader) bigEndian(size uint64) (n uint64) {
	for _, b := range r.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

// count reads the length of an array or a map. Each item takes a byte, so a damaged length cannot ask for much memory.
func (r *reader) count(major byte) int {
	n := r.head(major)
	if n > uint64(len(r.data)) {
		r.fail(errCut)
		return 0
	}
	return int(n)
}

func (r *reader) array(length int) {
	if n := r.count(cbortype.Array); n != length {
		r.fail(fmt.Errorf("a stored array has %d items, not %d", n, length))
	}
}

func (r *reader) int() int64 {
	major := cbortype.Uint
	if r.nextIs(cbortype.Negative) {
		major = cbortype.Negative
	}
	n := r.head(major)
	if n > math.MaxInt64 {
		r.fail(errors.New("a stored integer is out of the range of int64"))
	}
	if major == cbortype.Negative {
		return ^int64(n)
	}
	return int64(n)
}

func (r *reader) bool() bool {
	if r.skip(cborTrue) {
		return true
	}
	if !r.skip(cborFalse) {
		r.unexpected()
	}
	return false
}

// floatBits reads a float that has size bytes after first.
func (r *reader) floatBits(first byte, size uint64) uint64 {
	if !r.skip(first) {
		r.unexpected()
	}
	return r.bigEndian(size)
}

// bytes reads text or bytes, which alias the data.
func (r *reader) bytes() []byte {
	if r.nextIs(cbortype.Text) {
		return r.take(r.head(cbortype.Text))
	}
	return r.take(r.head(cbortype.Bytes))
}

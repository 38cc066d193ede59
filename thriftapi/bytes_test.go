package thriftapi

import (
	"encoding/binary"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"testing"
)

// Thrift's binary encoding, written out here so that tests of Storm's field ids owe nothing to the generated code.

// A value is a type code and the bytes that follow it.
type value struct {
	code  byte
	bytes string
}

const (
	boolCode, doubleCode, i32Code, i64Code    = 2, 4, 8, 10
	stringCode, structCode, mapCode, listCode = 11, 12, 13, 15

	callMessage, replyMessage, exceptionMessage = 1, 2, 3
)

func be32(n int) string    { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }
func be64(n uint64) string { return string(binary.BigEndian.AppendUint64(nil, n)) }

var yes, no = value{boolCode, "\x01"}, value{boolCode, "\x00"}

func i32(n int) value        { return value{i32Code, be32(n)} }
func i64(n uint64) value     { return value{i64Code, be64(n)} }
func double(n float64) value { return value{doubleCode, be64(math.Float64bits(n))} }
func str(s string) value     { return value{stringCode, be32(len(s)) + s} }

// record takes field ids and values in turn.
func record(fields ...any) value {
	var b strings.Builder
	for i := 0; i < len(fields); i += 2 {
		v := fields[i+1].(value)
		b.WriteString(string(v.code) + be32(fields[i].(int))[2:] + v.bytes)
	}
	return value{structCode, b.String() + "\x00"}
}

func joined(values []value) string {
	return strings.Join(convert(values, func(v value) string { return v.bytes }), "")
}

func list(code byte, items ...value) value {
	return value{listCode, string(code) + be32(len(items)) + joined(items)}
}

// table takes keys and values in turn.
func table(keyCode, valueCode byte, entries ...value) value {
	return value{mapCode, string(keyCode) + string(valueCode) + be32(len(entries)/2) + joined(entries)}
}

func entry(key, v value) value { return table(key.code, v.code, key, v) }

func message(kind byte, name string, body value) string {
	return "\x80\x01\x00" + string(kind) + str(name).bytes + be32(42) + body.bytes
}

func send(t *testing.T, conn net.Conn, bytes string) {
	t.Helper()
	_, err := io.WriteString(conn, bytes)
	must(t, err)
}

// roundTrip frames request and returns the reply without its frame.
func roundTrip(t *testing.T, conn net.Conn, request string) string {
	t.Helper()
	send(t, conn, be32(len(request))+request)
	var size uint32
	must(t, binary.Read(conn, binary.BigEndian, &size))
	reply := make([]byte, size)
	_, err := io.ReadFull(conn, reply)
	must(t, err)
	return string(reply)
}

// expect makes a call, and compares every byte of the reply. Only the entries of a map may come in any order.
func expect(t *testing.T, conn net.Conn, name string, arguments, result value) {
	t.Helper()
	got := roundTrip(t, conn, message(callMessage, name, arguments))
	body, isReply := strings.CutPrefix(got, message(replyMessage, name, value{}))
	if !isReply || sorted(structCode, &body) != sorted(structCode, new(result.bytes)) || body != "" {
		t.Errorf("%s:\n got %q\nwant %q", name, got, message(replyMessage, name, result))
	}
}

// sorted takes one value off the front of rest, and returns it with the entries of its maps sorted.
func sorted(code byte, rest *string) string {
	take := func(n int) (taken string) {
		taken, *rest = (*rest)[:n], (*rest)[n:]
		return taken
	}
	length := func() int { return int(binary.BigEndian.Uint32([]byte(take(4)))) }
	var parts []string
	switch code {
	case stringCode:
		return str(take(length())).bytes
	case structCode:
		for field := take(1); field != "\x00"; field = take(1) {
			parts = append(parts, field+take(2)+sorted(field[0], rest))
		}
		return strings.Join(parts, "") + "\x00"
	case listCode:
		item := take(1)
		for range length() {
			parts = append(parts, sorted(item[0], rest))
		}
		return item + be32(len(parts)) + strings.Join(parts, "")
	case mapCode:
		codes := take(2)
		for range length() {
			parts = append(parts, sorted(codes[0], rest)+sorted(codes[1], rest))
		}
		slices.Sort(parts)
		return codes + be32(len(parts)) + strings.Join(parts, "")
	}
	return take(map[byte]int{boolCode: 1, i32Code: 4, i64Code: 8, doubleCode: 8}[code])
}

// expectException makes a call that must fail with an undeclared exception of Thrift's kind.
func expectException(t *testing.T, conn net.Conn, name string, arguments value, kind int, mention string) {
	t.Helper()
	got := roundTrip(t, conn, message(callMessage, name, arguments))
	if !strings.HasPrefix(got, message(exceptionMessage, name, value{})) || !strings.Contains(got, mention) ||
		!strings.HasSuffix(got, record(2, i32(kind)).bytes) {
		t.Errorf("%s: got %q, want an exception of kind %d that mentions %q", name, got, kind, mention)
	}
}

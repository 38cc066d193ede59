package link

import (
	"encoding/binary"
	"errors"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/flow/track"
)

// A frame is a header of five little-endian uint32s, and then size bytes:
//
//	kind       a      b       c       bytes
//	batch      from   to      tuples  the records
//	watermark  from   to      idle    int64 microseconds since the year 1
//	barrier    from   to              int64 checkpoint
//	end        from   to
//	credit     from   to      tuples  uint32s: bytes executed, limit in tuples, limit in bytes, crowd, run length
//	reply      spout  acks    resets  uint32 bolt; acks (root, edges); resets (root); then to the end,
//	                                  fails (root, uint32 task, uint32 size, uint32 permanent, message)
//	lost       task
//	pressure   cycle  kind    1 or 0
type header struct{ kind, size, a, b, c int }

const (
	kindBatch = 1 + iota
	kindWatermark
	kindBarrier
	kindEnd
	kindCredit
	kindReply
	kindLost
	kindPressure
)

// The sizes of a frame's parts. A fail's is without its message.
const (
	headerSize = 20
	numberSize = 8
	creditSize = 20
	boltSize   = 4
	ackSize    = 16
	resetSize  = 8
	failSize   = 20
	// maxControlBytes limits every frame but a batch.
	maxControlBytes = boltSize + track.MaxReplyItems*(failSize+track.MaxMessageBytes)
)

var errMalformed = errors.New("malformed frame")

func appendUint32s(dst []byte, numbers ...int) []byte {
	for _, n := range numbers {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(n))
	}
	return dst
}

func uint32At(data []byte, i int) int { return int(binary.LittleEndian.Uint32(data[4*i:])) }

func flag(isSet bool) int {
	if isSet {
		return 1
	}
	return 0
}

func (h header) appendTo(dst []byte) []byte { return appendUint32s(dst, h.kind, h.size, h.a, h.b, h.c) }

func decodeHeader(raw []byte) header {
	return header{uint32At(raw, 0), uint32At(raw, 1), uint32At(raw, 2), uint32At(raw, 3), uint32At(raw, 4)}
}

func appendEvent(dst []byte, e flow.Event) []byte {
	switch e.Kind {
	case flow.KindData:
		dst = header{kindBatch, len(e.Data), e.From, e.To, e.Tuples}.appendTo(dst)
		return append(dst, e.Data...)
	case flow.KindWatermark:
		dst = header{kindWatermark, numberSize, e.From, e.To, flag(e.Watermark.Idle)}.appendTo(dst)
		return binary.LittleEndian.AppendUint64(dst, uint64(e.Watermark.Micros))
	case flow.KindBarrier:
		dst = header{kindBarrier, numberSize, e.From, e.To, 0}.appendTo(dst)
		return binary.LittleEndian.AppendUint64(dst, uint64(e.Checkpoint))
	default:
		return header{kindEnd, 0, e.From, e.To, 0}.appendTo(dst)
	}
}

// decodeEvent reads any event but a batch, and reports whether the frame is one.
func decodeEvent(h header, body []byte) (e flow.Event, ok bool) {
	e.From, e.To = h.a, h.b
	switch {
	case h.kind == kindWatermark && len(body) == numberSize:
		e.Kind = flow.KindWatermark
		e.Watermark = flow.Watermark{Micros: int64(binary.LittleEndian.Uint64(body)), Idle: h.c == 1}
	case h.kind == kindBarrier && len(body) == numberSize:
		e.Kind = flow.KindBarrier
		e.Checkpoint = int64(binary.LittleEndian.Uint64(body))
	case h.kind == kindEnd:
		e.Kind = flow.KindEnd
	default:
		return e, false
	}
	return e, true
}

func appendCredit(dst []byte, c flow.Credit) []byte {
	dst = header{kindCredit, creditSize, c.Sender, c.Receiver, c.Executed.Tuples}.appendTo(dst)
	return appendUint32s(dst, c.Executed.Bytes, c.Limit.Tuples, c.Limit.Bytes, c.Crowd, c.RunLength)
}

func decodeCredit(h header, body []byte) flow.Credit {
	return flow.Credit{
		Sender: h.a, Receiver: h.b,
		Executed:  flow.Amount{Tuples: h.c, Bytes: uint32At(body, 0)},
		Limit:     flow.Amount{Tuples: uint32At(body, 1), Bytes: uint32At(body, 2)},
		Crowd:     uint32At(body, 3),
		RunLength: uint32At(body, 4),
	}
}

func appendReply(dst []byte, r *track.Reply) []byte {
	size := boltSize + len(r.Acks)*ackSize + len(r.Resets)*resetSize
	for _, fail := range r.Fails {
		size += failSize + len(fail.Message)
	}
	dst = header{kindReply, size, r.Spout, len(r.Acks), len(r.Resets)}.appendTo(dst)
	dst = appendUint32s(dst, r.Bolt)
	for _, ack := range r.Acks {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(ack.Root))
		dst = binary.LittleEndian.AppendUint64(dst, ack.Edges)
	}
	for _, root := range r.Resets {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(root))
	}
	for _, fail := range r.Fails {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(fail.Root))
		dst = appendUint32s(dst, fail.Task, len(fail.Message), flag(fail.Permanent))
		dst = append(dst, fail.Message...)
	}
	return dst
}

// decodeReply reads into r, whose memory it reuses, and reports whether the frame is well formed.
func decodeReply(h header, body []byte, r *track.Reply) (ok bool) {
	acks, resets := h.b, h.c
	if boltSize+acks*ackSize+resets*resetSize > len(body) {
		return false
	}
	r.Clear()
	r.Spout, r.Bolt = h.a, uint32At(body, 0)
	body = body[boltSize:]
	root := func() track.Root { return track.Root(binary.LittleEndian.Uint64(body)) }
	for range acks {
		r.Acks = append(r.Acks, track.Ack{Root: root(), Edges: binary.LittleEndian.Uint64(body[8:])})
		body = body[ackSize:]
	}
	for range resets {
		r.Resets = append(r.Resets, root())
		body = body[resetSize:]
	}
	for len(body) >= failSize && uint32At(body, 3) <= len(body)-failSize {
		end := failSize + uint32At(body, 3)
		r.Fails = append(r.Fails, track.Fail{
			Root: root(), Task: uint32At(body, 2), Permanent: uint32At(body, 4) == 1, Message: string(body[failSize:end]),
		})
		body = body[end:]
	}
	return len(body) == 0
}

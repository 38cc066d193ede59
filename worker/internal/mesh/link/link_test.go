package link

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/flow/track"
)

// A transcript writes down what it receives.
type transcript []string

func (t *transcript) note(args ...any) error {
	*t = append(*t, fmt.Sprint(args...))
	return nil
}

func (t *transcript) Event(e flow.Event) error                       { return t.note(e) }
func (t *transcript) Credit(c flow.Credit) error                     { return t.note(c) }
func (t *transcript) Reply(r *track.Reply) error                     { return t.note(*r) }
func (t *transcript) Lost(task int) error                            { return t.note(task) }
func (t *transcript) Pressure(p flow.CyclePressure, isOn bool) error { return t.note(p, isOn) }

func everyFrame() (frames []byte, want transcript) {
	batch := flow.Event{From: 1, To: 2, Tuples: 3, Data: []byte("records")}
	credit := flow.Credit{
		Sender: 1, Receiver: 2, Executed: flow.Amount{Tuples: 3, Bytes: 4}, Limit: flow.Amount{Tuples: 5, Bytes: 6}, Crowd: 7, RunLength: 8,
	}
	reply := track.Reply{
		Spout: 1, Bolt: 2, Acks: []track.Ack{{Root: 1 << 60, Edges: 2}, {Root: 3, Edges: 4}}, Resets: []track.Root{5},
		Fails: []track.Fail{{Root: 6, Task: 7, Message: "why"}, {Root: 8, Task: 9, Permanent: true}},
	}
	q := NewQueue()
	q.Send(batch)
	q.Grant(credit)
	q.Reply(&reply)
	q.Lost(7)
	q.Pressure(flow.CyclePressure{Cycle: 2, Pressure: flow.Crowded}, true)
	return q.frames, transcript{fmt.Sprint(batch), fmt.Sprint(credit), fmt.Sprint(reply), "7", "{2 1} true"}
}

func TestFramesReadBackInOrder(t *testing.T) {
	frames, want := everyFrame()
	var got transcript
	if err := readFrames(bytes.NewReader(frames), &got); !errors.Is(err, io.EOF) || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestOnlyAWatermarkGivesWayAndOnlyToTheNextOfItsSender(t *testing.T) {
	watermark := func(from int, micros int64) flow.Event {
		return flow.Event{Kind: flow.KindWatermark, From: from, To: 9, Watermark: flow.Watermark{Micros: micros}}
	}
	barrier := func(checkpoint int64) flow.Event {
		return flow.Event{Kind: flow.KindBarrier, From: 1, To: 9, Checkpoint: checkpoint}
	}
	end := flow.Event{Kind: flow.KindEnd, From: 1, To: 9}
	q := NewQueue()
	for _, e := range []flow.Event{watermark(1, 10), watermark(2, 5), watermark(1, 20), barrier(1), barrier(2), watermark(1, 30), end} {
		q.Send(e)
	}
	var got, want transcript
	for _, e := range []flow.Event{watermark(1, 20), watermark(2, 5), barrier(1), barrier(2), watermark(1, 30), end} {
		want = append(want, fmt.Sprint(e))
	}
	if err := readFrames(bytes.NewReader(q.frames), &got); !errors.Is(err, io.EOF) || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestAFalseLengthIsNotBelieved(t *testing.T) {
	for _, frame := range [][]int{{kindBatch, 1 << 30, 1, 2, 3}, {kindReply, 0, 1, 1 << 30, 0}, {kindCredit, 1 << 25, 0, 0, 0}, {99, 0, 0, 0, 0}} {
		if err := readFrames(bytes.NewReader(appendUint32s(nil, frame...)), new(transcript)); !errors.Is(err, errMalformed) {
			t.Errorf("%v gave %v", frame, err)
		}
	}
}

func FuzzFrames(f *testing.F) {
	frames, _ := everyFrame()
	f.Add(frames)
	f.Fuzz(func(t *testing.T, data []byte) {
		var got transcript
		if err := readFrames(bytes.NewReader(data), &got); err == nil || len(got) > len(data)/headerSize {
			t.Errorf("%d bytes gave %d frames and %v", len(data), len(got), err)
		}
	})
}

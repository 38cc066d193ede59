package link

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/galestream/gale/internal/flow"
)

// A transcript writes down what it receives.
type transcript []string

func (t *transcript) note(args ...any) error {
	*t = append(*t, fmt.Sprint(args...))
	return nil
}

func (t *transcript) Batch(b flow.Batch) error                  { return t.note(b) }
func (t *transcript) Credit(c flow.Credit) error                { return t.note(c) }
func (t *transcript) Verdicts(v *flow.Verdicts) error           { return t.note(*v) }
func (t *transcript) Lost(task int) error                       { return t.note(task) }
func (t *transcript) Congested(cycle int, congested bool) error { return t.note(cycle, congested) }

func everyFrame() (frames []byte, want transcript) {
	batch := flow.Batch{From: 1, To: 2, Tuples: 3, Data: []byte("records")}
	credit := flow.Credit{From: 1, To: 2, Executed: flow.Amount{Tuples: 3, Bytes: 4}, Limit: flow.Amount{Tuples: 5, Bytes: 6}}
	verdicts := flow.Verdicts{
		Spout: 1, Bolt: 2, Acks: []flow.Ack{{Root: 1 << 60, Edges: 2}, {Root: 3, Edges: 4}}, Resets: []flow.Root{5},
		Rejections: []flow.Rejection{{Root: 6, Task: 7, Message: "why"}, {Root: 8, Task: 9}},
	}
	q := NewQueue()
	q.Send(batch)
	q.Grant(credit)
	q.Tell(&verdicts)
	q.Lost(7)
	q.Congested(2, true)
	return q.frames, transcript{fmt.Sprint(batch), fmt.Sprint(credit), fmt.Sprint(verdicts), "7", "2 true"}
}

func TestFramesReadBackInOrder(t *testing.T) {
	frames, want := everyFrame()
	var got transcript
	if err := readFrames(bytes.NewReader(frames), &got); !errors.Is(err, io.EOF) || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestAFalseLengthIsNotBelieved(t *testing.T) {
	for _, frame := range [][]int{{kindBatch, 1 << 30, 1, 2, 3}, {kindVerdicts, 0, 1, 1 << 30, 0}, {kindCredit, 1 << 25, 0, 0, 0}, {99, 0, 0, 0, 0}} {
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

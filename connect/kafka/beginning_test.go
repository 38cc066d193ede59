package kafka

import (
	"encoding/hex"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/testenv"
)

var (
	someTopic = kadm.TopicID{1}
	// somePartition has the offsets from 10 to 100.
	somePartition = opening{partitionID{"in", 1}, logView{
		extent: extent{10, 100, true}, leader: leader{epoch: 3}, topicID: someTopic, written: 100, originals: 2, partitions: 2,
	}}
)

func groupAt(offset int64, n note) commits {
	return commits{somePartition.id: {position{someTopic, offset, 3}, n}}
}

// claimed returns the group once a task has written its claim.
func claimed(l legacy, b beginning) commits {
	return groupAt(b.claim.offset, note{Owner: "new", Fresh: l.fresh, Move: b.claim.note.Move, Originals: 2})
}

func TestAFreshStartBeginsAtResetAndOnlyOnce(t *testing.T) {
	fresh := legacy{fresh: "lineage", reset: Latest}
	for name, before := range map[string]note{
		"the first release": {}, "the same submission": {Owner: "new", Originals: 1}, "another fresh start": {Owner: "old", Fresh: "former", Originals: 2},
	} {
		b := fresh.beginningOf(somePartition, groupAt(40, before))
		if b.from.offset != 100 || b.claim.offset != 40 {
			t.Errorf("after %s it begins at %d, and leaves the group at %d", name, b.from.offset, b.claim.offset)
		}
		group, grown := claimed(fresh, b), somePartition
		grown.log.end, grown.log.written = 200, 200
		if from := fresh.beginningOf(grown, group).from.offset; from != 100 {
			t.Errorf("after a crash before the first checkpoint it begins at %d", from)
		}

		fresh.places = map[partitionID]place{grown.id: {TopicID: someTopic, Offset: 150, Epoch: 3, Move: b.claim.note.Move.ID}}
		if from := fresh.beginningOf(grown, group).from.offset; from != 150 {
			t.Errorf("after a crash just after that checkpoint it begins at %d", from)
		}
		fresh.places = nil

		// The replace fails its trial, and the former code returns.
		former := legacy{places: map[partitionID]place{grown.id: {TopicID: someTopic, Offset: 45, Epoch: 3}}}
		if from := former.beginningOf(grown, group).from.offset; from != 45 {
			t.Errorf("checkpointed code returns to %d", from)
		}
		if from := group.beginningOf(grown, Latest).from.offset; from != 40 {
			t.Errorf("tracked code returns to %d", from)
		}
	}
}

func TestASavepointIsTrustedBeforeTheGroup(t *testing.T) {
	group := groupAt(90, note{Owner: "old", Originals: 1})
	for name, test := range map[string]struct {
		places map[partitionID]place
		want   int64
	}{
		"it has the partition":                {map[partitionID]place{{"in", 1}: {TopicID: someTopic, Offset: 20, Originals: 2}}, 20},
		"the partition was added after it":    {map[partitionID]place{{"in", 0}: {TopicID: someTopic, Originals: 1}}, 10},
		"the partition had not been found":    {map[partitionID]place{{"in", 0}: {TopicID: someTopic, Originals: 2}}, 90},
		"the topic has been made anew since":  {map[partitionID]place{{"in", 1}: {TopicID: kadm.TopicID{2}, Offset: 20}}, 10},
		"the topic was added to Topics since": {nil, 90},
	} {
		if from := (legacy{places: test.places, reset: Latest}).beginningOf(somePartition, group).from.offset; from != test.want {
			t.Errorf("%s: begins at %d; want %d", name, from, test.want)
		}
	}
}

func readSample[T any](t *testing.T, name string) (sample T) {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	testenv.Must(t, err)
	data, err := hex.DecodeString(strings.TrimSpace(string(text)))
	testenv.Must(t, err)
	codec, err := schema.For[T]()
	testenv.Must(t, err)
	testenv.Must(t, codec.Decode(data, &sample))
	return sample
}

func TestStoredSamplesAreRead(t *testing.T) {
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	p := readSample[place](t, "place.cbor.hex")
	p.Clock = p.Clock.UTC()
	if want := (place{someTopic, 1207, 3, noon, 8, "MOVE"}); p != want {
		t.Errorf("got %+v", p)
	}
	l := readSample[load](t, "load.cbor.hex")
	l.Current = l.Current.UTC()
	if want := (load{2, someTopic, true, noon}); l != want {
		t.Errorf("got %+v", l)
	}
	metadata, err := os.ReadFile("testdata/note.json")
	testenv.Must(t, err)
	if c := parseCommit(kadm.Offset{Metadata: string(metadata)}); c.topicID != someTopic || c.note.Fresh != "lineage" || c.note.Move != (move{"MOVE", 1207, 3}) {
		t.Errorf("got %+v", c)
	}
}

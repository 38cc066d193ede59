package flow

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/secret"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/value"
)

// A task looks at a few keys of one batch now and then, so that the cost does not grow with its rate.
const (
	keySampleInterval = 40 * time.Millisecond
	keysPerSample     = 4
	maxKeySamples     = 512
	keySampleLife     = time.Minute
	// A longer key is known only by its hash.
	maxSampledKeyBytes = 200
	// A key is hot if it is in that many samples, and has that share of its task's tuples.
	leastHotSamples = 8
	leastHotShare   = 0.03
	maxHotKeys      = 5
)

// keySamples has the latest samples of a task's keys. It is under Task.mu.
type keySamples struct {
	ring []keySample
	next int
	// unsampled counts the tuples since the last sample, and dueAt is when the next may be taken.
	unsampled int
	dueAt     time.Duration
}

type keySample struct {
	hash   uint64
	key    string
	stream *Stream
	at     time.Duration
	// weight is how many tuples the sample stands for.
	weight float64
}

// observe is shown each batch as it is opened.
func (s *keySamples) observe(d *Delivery, now time.Duration) {
	s.unsampled += len(d.Tuples)
	if now >= s.dueAt && d.origin != nil && len(d.Tuples) > 0 {
		s.take(d.Tuples, now)
	}
}

func (s *keySamples) take(tuples []Tuple, now time.Duration) {
	count := min(len(tuples), keysPerSample)
	weight := float64(s.unsampled) / float64(count)
	// The interval varies, so that it does not fall in step with a source that repeats itself.
	s.unsampled, s.dueAt = 0, now+keySampleInterval/2+rand.N(keySampleInterval)
	for range count {
		t := &tuples[rand.N(len(tuples))]
		key, hash, _ := t.Key()
		if len(key) == 0 {
			continue
		}
		sample := keySample{hash: hash, stream: t.Stream(), at: now, weight: weight}
		if len(key) <= maxSampledKeyBytes {
			sample.key = string(key)
		}
		if len(s.ring) < maxKeySamples {
			s.ring = append(s.ring, sample)
		} else {
			s.ring[s.next] = sample
			s.next = (s.next + 1) % maxKeySamples
		}
	}
}

// hasUsersKeys is false for a sink, and for a typed stream's component without state. Their keys only keep records in order.
func hasUsersKeys(c *Component) bool {
	isKeyed := slices.ContainsFunc(c.Declared.Inputs, func(in graph.Input) bool { return in.Grouping == graph.Fields })
	hasOwnState := len(graph.WithoutSinkStates(c.Declared.States)) > 0
	isPlain := !c.Declared.HasState() && len(c.Declared.Operators()) == 0
	return isKeyed && (hasOwnState || isPlain)
}

// HotKeys returns the keys that have had most of the task's tuples of late, with their shares of those, the hottest first.
func (in *Input) HotKeys() (hot []stats.HotKey) {
	for _, s := range in.hottest() {
		hot = append(hot, stats.HotKey{Key: in.showKey(s), Share: s.weight, Task: in.task.wiring.ID})
	}
	return hot
}

// HottestShare is that of the first of [Input.HotKeys], or 0.
func (in *Input) HottestShare() float64 {
	if hot := in.hottest(); len(hot) > 0 {
		return hot[0].weight
	}
	return 0
}

// hottest returns a sample of each hot key, whose weight is that key's share.
func (in *Input) hottest() (hot []keySample) {
	if in.keys == nil {
		return nil
	}
	in.task.mu.Lock()
	samples := slices.Clone(in.keys.ring)
	in.task.mu.Unlock()

	now := in.task.layout.Now()
	var total float64
	counts, sums := map[uint64]int{}, map[uint64]keySample{}
	for _, s := range samples {
		if now-s.at <= keySampleLife {
			total += s.weight
			counts[s.hash]++
			s.weight += sums[s.hash].weight
			sums[s.hash] = s
		}
	}
	for hash, s := range sums {
		s.weight /= total
		if counts[hash] >= leastHotSamples && s.weight >= leastHotShare {
			hot = append(hot, s)
		}
	}
	slices.SortFunc(hot, func(a, b keySample) int { return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.hash, b.hash)) })
	return hot[:min(len(hot), maxHotKeys)]
}

// showKey writes a key's fields as JSON, as `storm state get` takes them, with secrets masked as in a tap.
func (in *Input) showKey(s keySample) string {
	fields, err := value.DescribeKey([]byte(s.key))
	if s.key == "" || err != nil {
		return "(a key that is too long to show)"
	}
	own := s.stream.subscriptionOf(in.task.component)
	shown := make([]string, len(fields))
	for i, field := range fields {
		text, _ := json.Marshal(field) // a described field always can be
		if i < len(own.keys) {
			text = secret.MaskedValue(s.stream.Fields[own.keys[i]], text)
		}
		shown[i] = string(text)
	}
	return secret.Scrub(strings.Join(shown, " "))
}

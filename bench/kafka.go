package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/bench/internal/workload"
	"github.com/galestream/gale/internal/wait"
)

// offsets has, for each partition of a topic, the offset up to which its records are committed.
type offsets [partitions]int64

func (o offsets) total() (sum int64) {
	for _, offset := range o {
		sum += offset
	}
	return sum
}

// measure is the procedure of the job from Kafka to Kafka. Its rate is that at which committed output grows.
func (k *broker) measure(t *trial, ctx context.Context) error { //nolint:revive // it has the form of a method expression
	k.outputs++
	topic := fmt.Sprint("converted-", k.outputs)
	if err := k.createTopic(ctx, topic); err != nil {
		return err
	}
	t.job.ownName = topic
	t.job.args = []string{"--broker=" + k.address, "--from=" + offersTopic, "--to=" + topic}
	if err := t.submit(ctx, fullSpeed); err != nil {
		return err
	}
	var latest offsets
	progress := func(ctx context.Context) (m mark, err error) {
		latest, m.at, err = k.awaitCommit(ctx, topic, t.meter.checkAlive)
		m.done = latest.total()
		return m, err
	}
	if _, err := progress(ctx); err != nil {
		return err
	}
	if err := t.throughput(ctx, progress); err != nil {
		return err
	}
	// Tasks commit one by one, so only later commits are sure to hold all that came before the measured records.
	measured := latest
	for range 2 {
		if _, err := progress(ctx); err != nil {
			return err
		}
	}
	kill := t.kill
	t.kill = nil
	if err := kill(); err != nil {
		return err
	}
	return k.check(ctx, topic, measured, latest)
}

// awaitCommit waits for the topic to grow, and then for the rest of that checkpoint's commits. It returns the time of the last,
// so that a rate is taken over whole checkpoints.
func (k *broker) awaitCommit(ctx context.Context, topic string, checkAlive func() error) (latest offsets, grew time.Time, err error) {
	const step, commitsApart = 20 * time.Millisecond, 300 * time.Millisecond
	began := time.Now()
	var first offsets
	var hasFirst bool
	var changed time.Time
	for time.Since(began) < patience {
		if err := errors.Join(checkAlive(), wait.For(ctx, step)); err != nil {
			return latest, grew, err
		}
		current, err := k.committed(ctx, topic)
		if err != nil {
			continue // a new topic is unknown for a moment
		}
		if current.total() >= k.offers {
			return latest, grew, errors.New("the job has used up its input: raise --kafka-rate")
		}
		if !hasFirst {
			first, latest, hasFirst = current, current, true
		}
		if current != latest {
			latest, changed = current, time.Now()
		}
		if grew.IsZero() && latest != first {
			grew = changed
		}
		// A sink that is behind commits without a pause.
		if !grew.IsZero() && (time.Since(changed) > commitsApart || time.Since(grew) > 2*time.Second) {
			return latest, changed, nil
		}
	}
	return latest, grew, fmt.Errorf("nothing was committed to %s for %v", topic, patience)
}

func (k *broker) committed(ctx context.Context, topic string) (o offsets, err error) {
	listed, err := k.admin.ListCommittedOffsets(ctx, topic)
	if err != nil {
		return o, err
	}
	for partition := range o {
		o[partition] = listed[topic][int32(partition)].Offset
	}
	return o, listed.Error()
}

// check reads the output up to end. No offer may be wrong or repeated, and none may be missing before one that was measured.
func (k *broker) check(ctx context.Context, topic string, measured, end offsets) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(k.address), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	audit := offerAudit{seen: make([]bool, k.offers)}
	for read := (offsets{}); read != end; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			read[record.Partition] = min(record.Offset+1, end[record.Partition])
			if record.Attrs.IsControl() {
				continue
			}
			if err := audit.add(record.Value, record.Offset < measured[record.Partition]); err != nil {
				return err
			}
		}
	}
	if err := audit.checkWhole(); err != nil {
		return err
	}
	log.Printf("  %d records are right, and none is missing or repeated", audit.measured)
	_, err = k.admin.DeleteTopic(ctx, topic)
	return err
}

// An offerAudit judges a job's output.
type offerAudit struct {
	seen     []bool
	measured int64
	// ends has, for each partition of the input, the number after its last measured offer.
	ends [partitions]int64
	want []byte
}

func (a *offerAudit) add(value []byte, isMeasured bool) error {
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(value, []byte(`{"number":`)), []byte(","))
	n, err := strconv.ParseInt(string(digits), 10, 64)
	if err != nil || n < 0 || n >= int64(len(a.seen)) {
		return fmt.Errorf("%q is not an offer of the input", value)
	}
	a.want = workload.OfferAt(n).InEuros().AppendJSON(a.want[:0])
	if !bytes.Equal(value, a.want) {
		return fmt.Errorf("the job wrote %s, and not %s", value, a.want)
	}
	if a.seen[n] {
		return fmt.Errorf("offer %d was written twice", n)
	}
	a.seen[n] = true
	if isMeasured {
		a.measured++
		a.ends[n%partitions] = max(a.ends[n%partitions], n+1)
	}
	return nil
}

func (a *offerAudit) checkWhole() error {
	if a.measured == 0 {
		return errors.New("the job wrote nothing")
	}
	for partition, end := range a.ends {
		for n := int64(partition); n < end; n += partitions {
			if !a.seen[n] {
				return fmt.Errorf("offer %d is missing", n)
			}
		}
	}
	return nil
}

package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// maxChunkBytes is a little below what a topic takes in one batch by default.
	maxChunkBytes = 1_000_000
	// wireOverhead is what Kafka's format is reckoned to add to a record.
	wireOverhead = 32
)

// These end a transaction that must not be committed, though Kafka works.
var (
	errRefused       = errors.New("rows have been refused")
	errChunkTooLarge = errors.New("the topic takes the rows only in smaller batches")
)

// A dispatch sends the rows of one transaction, a chunk at a time.
//
// A broker refuses a whole batch for one bad record, or for its size, and the client then fails all that follows in
// that partition. So a chunk is halved until each row has been taken, or refused alone. That breaks the rows' order, so
// the transaction is then only a trial, which goes on in order to find all such rows at once.
type dispatch struct {
	producer   *producer
	chunkBytes *int64
	refuse     func(row int, cause error)

	chunk []outgoing
	bytes int64
	// refusals counts the rows that were refused, and isTrial says that a chunk was.
	refusals int
	isTrial  bool
}

type outgoing struct {
	row    int
	record Record
}

func (o *outgoing) size() int64 { return wireOverhead + o.record.size() }

func (d *dispatch) refuseRow(row int, cause error) {
	d.refusals++
	d.refuse(row, cause)
}

func (d *dispatch) add(ctx context.Context, row int, record Record) error {
	next := outgoing{row, record}
	if d.bytes+next.size() > *d.chunkBytes {
		if err := d.flush(ctx); err != nil {
			return err
		}
	}
	d.chunk = append(d.chunk, next)
	d.bytes += next.size()
	return nil
}

// finish returns nil only if the transaction has every row, in order.
func (d *dispatch) finish(ctx context.Context) error {
	err := d.flush(ctx)
	switch {
	case err != nil:
		return err
	case d.refusals > 0:
		return errRefused
	case d.isTrial:
		return errChunkTooLarge
	}
	return nil
}

func (d *dispatch) flush(ctx context.Context) error {
	chunk := d.chunk
	d.chunk, d.bytes = d.chunk[:0], 0
	if d.refusals > 0 && !d.isTrial {
		return nil // a row could not be encoded, so what is sent would only be aborted
	}
	return d.send(ctx, chunk)
}

func (d *dispatch) send(ctx context.Context, chunk []outgoing) error {
	failed, cause := d.produce(ctx, chunk)
	if cause == nil || !isRefusal(cause) {
		return cause
	}
	d.isTrial = true
	if len(chunk) == 1 {
		d.refuseRow(chunk[0].row, cause)
		return nil
	}

	refusalsBefore, half := d.refusals, len(failed)/2
	for _, part := range [][]outgoing{failed[:half], failed[half:]} {
		if err := d.send(ctx, part); err != nil {
			return err
		}
	}
	switch {
	case d.refusals > refusalsBefore:
	case errors.Is(cause, kerr.MessageTooLarge) || errors.Is(cause, kerr.RecordListTooLarge):
		var bytes int64
		for i := range chunk {
			bytes += chunk[i].size()
		}
		*d.chunkBytes = min(*d.chunkBytes, bytes/2)
	default:
		return cause // it has passed, as when a timestamp was a little early
	}
	return nil
}

// produce returns the rows that were not taken. Its error is a refusal only if all their errors are.
func (d *dispatch) produce(ctx context.Context, chunk []outgoing) (failed []outgoing, cause error) {
	records := make([]*kgo.Record, len(chunk))
	for i := range chunk {
		records[i] = chunk[i].record.toWrite()
	}
	errs := map[*kgo.Record]error{}
	for _, result := range d.producer.client.ProduceSync(ctx, records...) {
		if result.Err != nil {
			errs[result.Record] = result.Err
		}
	}
	for i, record := range records {
		err := errs[record]
		if err == nil {
			continue
		}
		failed = append(failed, chunk[i])
		if cause == nil || isRefusal(cause) && !isRefusal(err) {
			cause = fmt.Errorf("writing to the topic %s: %w", record.Topic, err)
		}
	}
	return failed, cause
}

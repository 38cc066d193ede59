package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A tuple does not carry its record's headers, which would cost every record time. This file reads them from Kafka again,
// for the few tuples that become dead letters.

// A recordAddress says where a record is. The zero one names none.
type recordAddress struct {
	Topic     string
	Partition int32
	Offset    int64
}

// A headerFinder looks up the headers of records in some topics.
type headerFinder struct {
	client *kgo.Client
	topics []string
	// fetched has the records of the latest fetch, since poison often comes in runs.
	fetched map[recordAddress]*kgo.Record
}

// complete gives a letter the headers that it lacks, unless Kafka no longer has its record.
func (f *headerFinder) complete(ctx context.Context, l *letter) error {
	address := l.HeadersAt
	if !slices.Contains(f.topics, address.Topic) {
		return nil
	}
	if f.fetched[address] == nil {
		err := f.fetch(ctx, address)
		if err != nil {
			return fmt.Errorf("reading the headers of %s for its dead letter: %w", l.Place, err)
		}
	}
	if found := f.fetched[address]; found != nil {
		l.Content.Headers, l.HeadersAt = store(recordOf(found)).Headers, recordAddress{}
	}
	return nil
}

// fetch reads from an address on. It is no error if nothing is there.
func (f *headerFinder) fetch(ctx context.Context, from recordAddress) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	f.fetched = map[recordAddress]*kgo.Record{}
	id := partitionID{from.Topic, from.Partition}
	found, err := takeSurvey(ctx, f.client, []string{id.topic})
	listing, isListed := found.topics[id.topic]
	_, exists := listing.leaders[id.number]
	log, hasAnswered := found.logs[id]
	switch {
	case isListed && !exists:
		return nil
	case !hasAnswered:
		return errors.Join(kerr.LeaderNotAvailable, err)
	case from.Offset < log.start || from.Offset >= log.written:
		return nil
	}
	records, _, err := fetchRecords(ctx, f.client, id, log, from.Offset, readUncommitted)
	for _, r := range records {
		f.fetched[recordAddress{id.topic, id.number, r.Offset}] = r
	}
	return err
}

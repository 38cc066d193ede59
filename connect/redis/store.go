package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	goredis "github.com/redis/go-redis/v9"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

// A Store is a hash of counts for the committers of a transactional topology. Read it with HGET or HGETALL.
// Beside the hash KEY it keeps four keys whose names start with {KEY}.
type Store struct {
	client goredis.Scripter
	key    string

	mu sync.Mutex
	// latest and before are the last two txids that were confirmed to calls from outside a committer, whose task would keep them.
	latest, before int64
}

// NewStore returns the store at key.
func NewStore(client goredis.Scripter, key string) *Store { return &Store{client: client, key: key} }

// Add adds each amount to its field, in one step, unless this txid has been added to that field already. Several
// tasks can share a store, if a fields grouping brings all of a field's tuples to one of them. A task need not call Add
// for every txid.
//
// It changes nothing if the store does not match the topology's progress, and returns [ErrBackwards] or [ErrLost].
// For that it needs the context that Finish was given. With another, it goes by txids alone, and by what this Store
// was confirmed before.
func (s *Store) Add(ctx context.Context, txid int64, amounts map[string]int64) error {
	var err error
	if batch := transactional.Committing(ctx); batch != nil && batch.TxID() == txid {
		err = s.addInCommit(ctx, batch, amounts)
	} else {
		err = s.addAlone(ctx, txid, amounts)
	}
	if err != nil {
		return fmt.Errorf("adding txid %d to %s in Redis: %w", txid, s.key, err)
	}
	return nil
}

// An addition is one call of Add.
type addition struct {
	txid  int64
	stamp string
	// Outside a committer, batch is nil, and record, writer and attempt are "".
	batch                   *transactional.Batch
	record, writer, attempt string
	// owed is the last earlier txid that the store has confirmed to this writer, and so must still have.
	owed    int64
	amounts map[string]int64
}

func (s *Store) addInCommit(ctx context.Context, batch *transactional.Batch, amounts map[string]int64) error {
	owed, err := batch.Confirmed(ctx, s.key, s.address())
	if err != nil {
		return err
	}
	task := topology.TaskFrom(ctx)
	err = s.apply(ctx, addition{
		txid: batch.TxID(), stamp: batch.Stamp(), batch: batch, owed: owed, amounts: amounts,
		record: batch.Record(), writer: fmt.Sprint(task.Component(), "/", task.Index()), attempt: strconv.FormatInt(batch.Attempt(), 10),
	})
	if err != nil {
		return err
	}
	return batch.Confirm(ctx, s.key, s.address())
}

func (s *Store) addAlone(ctx context.Context, txid int64, amounts map[string]int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	owed := s.latest
	if txid <= s.latest {
		owed = s.before // the loss of txid itself does no harm, since it is being written again
	}
	err := s.apply(ctx, addition{txid: txid, stamp: strconv.FormatInt(txid, 10), owed: owed, amounts: amounts})
	if err == nil {
		s.latest, s.before = txid, owed
	}
	return err
}

// address tells the store from one with the same key on another server.
func (s *Store) address() string {
	if client, ok := s.client.(*goredis.Client); ok {
		return fmt.Sprint(client.Options().Addr, " ", client.Options().DB)
	}
	return ""
}

// maxLooks is how often one Add looks at a store that keeps changing before it can write.
const maxLooks = 3

func (s *Store) apply(ctx context.Context, a addition) error {
	writerField := "task:" + a.writer
	for range maxLooks {
		keys, found, err := s.look(ctx, writerField)
		if err != nil {
			return err
		}
		v, err := found.judge(a)
		if err != nil {
			return fmt.Errorf("%w. %s", err, a.remedy(keys))
		}
		args := []any{a.txid, a.stamp, writerField, a.attempt, found.txid, found.stamp, found.mark, v.isNew, v.isAccepted}
		for field, amount := range a.amounts {
			args = append(args, field, amount)
		}
		answer, err := add.Run(ctx, s.client, keys, args...).StringSlice()
		if err != nil {
			return err
		}
		switch answer[0] {
		case added:
			return nil
		case shared:
			return fmt.Errorf("both %s and %s add to the field %.80q, and only one could count: "+
				"use a fields grouping, or a store for each", answer[2], writerField, answer[1])
		case changed:
		}
	}
	return errors.New("it keeps changing, so another topology must be using it")
}

// look also returns the store's keys, which differ only in a cluster, and only for a key that has a closing brace.
func (s *Store) look(ctx context.Context, writerField string) ([]string, standing, error) {
	keys := keysOf(s.key, "")
	found, err := look.Run(ctx, s.client, keys, writerField).StringSlice()
	if goredis.HasErrorPrefix(err, "CROSSSLOT") {
		keys = keysOf(s.key, slotPrefix(s.key))
		found, err = look.Run(ctx, s.client, keys, writerField).StringSlice()
	}
	if err != nil {
		return nil, standing{}, err
	}
	return keys, standing{found[0], found[1], found[2], found[3], found[4], found[5]}, nil
}

func (a addition) remedy(keys []string) string {
	return fmt.Sprintf("For exact counts, kill the topology, run `storm transactions reset %s`, and submit it with another key. "+
		"To go on with the counts as they are, run `HSET %q accept %s` in Redis", cmp.Or(a.record, "NAME"), keys[marksKey], a.stamp)
}

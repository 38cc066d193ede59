package redis

import (
	"context"
	"errors"
	"fmt"

	goredis "github.com/redis/go-redis/v9"
)

// ErrBackwards says that a store has seen a later txid. Either the caller is a task that has been replaced, or the
// topology's transactional state was lost or renamed while the store was kept.
var ErrBackwards = errors.New("the txid goes backwards")

// A Store is a hash of counts for the committers of a transactional topology. Read it with HGET or HGETALL.
//
// Beside the hash KEY, {KEY}:txid has the latest txid, and {KEY}:applied the fields that it has been added to.
type Store struct {
	client goredis.Scripter
	key    string
}

// NewStore returns the store at key.
func NewStore(client goredis.Scripter, key string) *Store { return &Store{client, key} }

// add returns the store's txid. Redis does not undo a script that fails, so a field is marked only once it has changed.
var add = goredis.NewScript(`
local latest = tonumber(redis.call('GET', KEYS[2]) or '0')
local txid = tonumber(ARGV[1])
if txid < latest then
	return latest
elseif txid > latest then
	redis.call('UNLINK', KEYS[3])
	redis.call('SET', KEYS[2], ARGV[1])
end
for i = 2, #ARGV, 2 do
	if redis.call('SISMEMBER', KEYS[3], ARGV[i]) == 0 then
		redis.call('HINCRBY', KEYS[1], ARGV[i], ARGV[i + 1])
		redis.call('SADD', KEYS[3], ARGV[i])
	end
end
return txid
`)

// Add adds each amount to its field, in one step, unless this txid has been added to that field already. So several
// tasks can share a store, if a fields grouping brings all of a field's tuples to one of them.
// With a txid below the store's, it changes nothing and returns [ErrBackwards].
func (s *Store) Add(ctx context.Context, txid int64, amounts map[string]int64) error {
	args := append(make([]any, 0, 1+2*len(amounts)), txid)
	for field, amount := range amounts {
		args = append(args, field, amount)
	}
	latest, err := add.Run(ctx, s.client, []string{s.key, "{" + s.key + "}:txid", "{" + s.key + "}:applied"}, args...).Int64()
	if err != nil {
		return fmt.Errorf("adding txid %d to %s in Redis: %w", txid, s.key, err)
	}
	if latest > txid {
		return fmt.Errorf("%w: %s in Redis is at %d, and got %d. If the topology has started afresh, use another key", ErrBackwards, s.key, latest, txid)
	}
	return nil
}

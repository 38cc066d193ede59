package redis_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	goredis "github.com/redis/go-redis/v9"

	"github.com/galestream/gale/connect/redis"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology/sink"
)

// A step is a row that adds its own commands.
type step func(*redis.Commands)

// A sinkRig is an empty server with a sink.
type sinkRig struct {
	*goredis.Client
	t      *testing.T
	server redis.Server
	sink   sink.Sink[step]
}

func newSinkRig(t *testing.T, server redis.Server) *sinkRig {
	client, err := server.Connect()
	testenv.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return &sinkRig{client, t, server, openSink(t, redis.Sink(server, func(c *redis.Commands, row step) { row(c) }))}
}

func openSink[T any](t *testing.T, newSink func() sink.Sink[T]) sink.Sink[T] {
	s := newSink()
	testenv.Must(t, s.(sink.Checker).Check())
	t.Cleanup(func() { _ = s.(io.Closer).Close() })
	return s
}

func (r *sinkRig) write(number int64, rows []step, wantRefused ...int) {
	r.t.Helper()
	batch := sink.NewBatch("w", number, rows...)
	testenv.Must(r.t, r.sink.Write(r.t.Context(), batch))
	if got := slices.Sorted(maps.Keys(batch.Refused())); !slices.Equal(got, wantRefused) {
		r.t.Fatalf("refused %v; want %v: %v", got, wantRefused, batch.Refused())
	}
}

func (r *sinkRig) expect(want string, command ...any) {
	r.t.Helper()
	if got := fmt.Sprint(r.Do(r.t.Context(), command...).Val()); got != want {
		r.t.Errorf("%v: got %s; want %s", command, got, want)
	}
}

var sinkCases = map[string]func(*testing.T, *sinkRig){
	"every command is applied once":     testEveryCommand,
	"zombies add each batch once":       testSinkZombies,
	"bad rows are refused beforehand":   testSinkRefusals,
	"a rehearsal foresees what happens": testRehearsal,
	"an emptied key takes another type": testEmptiedKeys,
	"a struct is stored by its tags":    testHSetStruct,
}

func TestSinkOnMiniredis(t *testing.T) {
	for name, test := range sinkCases {
		t.Run(name, func(t *testing.T) { test(t, newSinkRig(t, redis.Server{Address: miniredis.RunT(t).Addr()})) })
	}
}

func testEveryCommand(t *testing.T, r *sinkRig) {
	rows := []step{
		func(c *redis.Commands) {
			c.Set("s", []int{1})
			c.Expire("s", time.Hour)
			c.Set("gone", 1)
			c.Del("gone")
		},
		func(c *redis.Commands) { c.IncrBy("n", 1<<62); c.IncrBy("n", 1); c.IncrByFloat("f", 0.5) },
		func(c *redis.Commands) { c.HSet("h", "a", true); c.HIncrBy("h", "a", 2); c.HIncrByFloat("h", "b", 1.5) },
		func(c *redis.Commands) { c.HSet("h", "c", "x"); c.HDel("h", "c") },
		func(c *redis.Commands) { c.SAdd("set", "a\x00\r\n"); c.SAdd("set", 2); c.SRem("set", 2) },
		func(c *redis.Commands) {
			c.ZAdd("z", 1, "a")
			c.ZIncrBy("z", 2, "a")
			c.ZAdd("z", 1, "b")
			c.ZRem("z", "b")
		},
		func(c *redis.Commands) { c.RPush("l", 1); c.RPush("l", 2); c.XAdd("x", 100, struct{ N int }{1}) },
	}
	for _, number := range []int64{5, 5, 4} {
		r.write(number, rows)
	}
	r.expect("[1]", "get", "s")
	r.expect("0", "exists", "gone")
	r.expect("4611686018427387905", "get", "n")
	r.expect("0.5", "get", "f")
	r.expect("[3 1.5 <nil>]", "hmget", "h", "a", "b", "c")
	r.expect("[a\x00\r\n]", "smembers", "set")
	r.expect("3", "zscore", "z", "a")
	r.expect("1", "zcard", "z")
	r.expect("[1 2]", "lrange", "l", 0, -1)
	r.expect("1", "xlen", "x")
	if ttl := r.TTL(t.Context(), "s").Val(); ttl <= 0 || ttl > time.Hour {
		t.Errorf("it expires in %v", ttl)
	}
	r.expect("[]", "keys", "*scratch*")
}

func testSinkZombies(t *testing.T, r *sinkRig) {
	var zombies sync.WaitGroup
	for range 3 {
		s := openSink(t, redis.Sink(r.server, func(c *redis.Commands, key string) { c.IncrBy(key, 1) }))
		zombies.Go(func() {
			for number := range int64(10) {
				if err := s.Write(t.Context(), sink.NewBatch("w", number+1, "a", "b", "a")); err != nil {
					t.Error(err)
				}
			}
		})
	}
	zombies.Wait()
	r.expect("20", "get", "a")
	r.expect("10", "get", "b")
}

func testSinkRefusals(_ *testing.T, r *sinkRig) {
	r.write(1, []step{func(c *redis.Commands) { c.Set("text", "x"); c.HSet("h", "word", "x") }})
	good := func(c *redis.Commands) { c.IncrBy("n", 1) }
	rows := []step{
		good,
		func(c *redis.Commands) { c.IncrBy("n", 100); c.HSet("text", "f", 1) },
		func(c *redis.Commands) { c.HIncrBy("h", "word", 1) },
		func(c *redis.Commands) { c.ZAdd("z", math.NaN(), "a") },
		func(c *redis.Commands) { c.RPush("n", 1) }, // the first row makes it a string
		func(c *redis.Commands) { c.Del("gale:batches") },
		func(c *redis.Commands) { c.RPush("{text}new", 1); c.IncrBy("text", 1) },
		func(c *redis.Commands) { c.SAdd("{text}new", 1) }, // good, since the row before is refused
	}
	r.write(2, rows, 1, 2, 3, 4, 5, 6)
	r.expect("0", "exists", "n")
	r.write(2, []step{good, rows[7]})
	r.expect("1", "get", "n")
}

func testEmptiedKeys(_ *testing.T, r *sinkRig) {
	r.write(1, []step{func(c *redis.Commands) {
		c.HSet("h", "a", 1)
		c.SAdd("s", "a")
		c.SAdd("s", "b")
		c.ZAdd("z", 1, "a")
	}})
	rows := []step{
		func(c *redis.Commands) { c.HDel("h", "a"); c.IncrBy("h", 5) },
		func(c *redis.Commands) { c.SRem("s", "a"); c.SRem("s", "absent") },
		func(c *redis.Commands) { c.SRem("s", "b"); c.HIncrBy("s", "a", 1) },
		func(c *redis.Commands) { c.ZIncrBy("z", 1, "b"); c.ZRem("z", "a") },
		func(c *redis.Commands) { c.ZRem("z", "b"); c.RPush("z", 1) },
		func(c *redis.Commands) { c.SAdd("new", "a"); c.SRem("new", "a"); c.RPush("new", 1) },
	}
	tooSoon := func(key string) step { return func(c *redis.Commands) { c.RPush(key, 0) } }
	r.write(2, []step{rows[0], rows[1], tooSoon("s"), rows[2], rows[3], tooSoon("z"), rows[4], rows[5]}, 2, 5)
	r.write(2, rows)
	r.expect("5", "get", "h")
	r.expect("1", "hget", "s", "a")
	r.expect("[1]", "lrange", "z", 0, -1)
}

// testRehearsal compares the refusals with the errors that the same commands get when they are run one by one.
func testRehearsal(t *testing.T, r *sinkRig) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range int64(4) {
		var rows, accepted []step
		var wantRefused []int
		for place := range 60 {
			key, text := fmt.Sprint("k", random.IntN(3)), []string{"7", "-7", "x", "1.5", ""}[random.IntN(5)]
			choices := []struct {
				row  step
				twin []any
			}{
				{func(c *redis.Commands) { c.Set(key, text) }, []any{"set", "twin-" + key, text}},
				{func(c *redis.Commands) { c.Del(key) }, []any{"del", "twin-" + key}},
				{func(c *redis.Commands) { c.IncrBy(key, 7) }, []any{"incrby", "twin-" + key, 7}},
				{func(c *redis.Commands) { c.IncrByFloat(key, 0.5) }, []any{"incrbyfloat", "twin-" + key, 0.5}},
				{func(c *redis.Commands) { c.HSet(key, "f", text) }, []any{"hset", "twin-" + key, "f", text}},
				{func(c *redis.Commands) { c.HIncrBy(key, "f", 7) }, []any{"hincrby", "twin-" + key, "f", 7}},
				{func(c *redis.Commands) { c.HDel(key, "f") }, []any{"hdel", "twin-" + key, "f"}},
				{func(c *redis.Commands) { c.RPush(key, text) }, []any{"rpush", "twin-" + key, text}},
			}
			chosen := choices[random.IntN(len(choices))]
			rows = append(rows, chosen.row)
			if r.Do(t.Context(), chosen.twin...).Err() != nil {
				wantRefused = append(wantRefused, place)
			} else {
				accepted = append(accepted, chosen.row)
			}
		}
		r.write(round+1, rows, wantRefused...)
		r.write(round+1, accepted)
	}
}

func testHSetStruct(t *testing.T, r *sinkRig) {
	type base struct{ ID string }
	type user struct {
		base  `redis:"-"`
		Seen  time.Time `redis:"seen"`
		Email *string   `redis:"email"`
		Tags  []string
	}
	s := openSink(t, redis.Sink(r.server, func(c *redis.Commands, u user) { c.HSetStruct("user:"+u.ID, u) }))
	seen := time.Date(2026, 3, 14, 12, 0, 0, 0, time.UTC)
	testenv.Must(t, s.Write(t.Context(), sink.NewBatch("w", 1, user{base{"1"}, seen, new("a@b"), nil}, user{base{"1"}, seen, nil, []string{"x"}})))
	if got := fmt.Sprint(r.HGetAll(t.Context(), "user:1").Val()); got != `map[Tags:["x"] seen:2026-03-14T12:00:00Z]` {
		t.Errorf("got %s", got)
	}
}

func TestAStoredMarkerIsHonoured(t *testing.T) {
	text, err := os.ReadFile("testdata/markers.json")
	testenv.Must(t, err)
	var hashes map[string]map[string]string
	testenv.Must(t, json.Unmarshal(text, &hashes))
	r := newSinkRig(t, redis.Server{Address: miniredis.RunT(t).Addr()})
	for key, fields := range hashes {
		testenv.Must(t, r.HSet(t.Context(), key, fields).Err())
	}
	for number := range int64(2) {
		add := step(func(c *redis.Commands) { c.RPush("l", 41+number) })
		testenv.Must(t, r.sink.Write(t.Context(), sink.NewBatch("counts-5f1c0de2a9b84c7d3e60-1of2", 41+number, add)))
	}
	r.expect("[42]", "lrange", "l", 0, -1)
}

func (r *sinkRig) expectFailure(part string, row step) {
	r.t.Helper()
	batch := sink.NewBatch("w", 1, row)
	err := r.sink.Write(r.t.Context(), batch)
	if err == nil || !strings.Contains(err.Error(), part) || len(batch.Refused()) > 0 {
		r.t.Errorf("got the error %v and the refusals %v; want only an error with %q", err, batch.Refused(), part)
	}
}

func TestAnOutageRefusesNoRow(t *testing.T) {
	server := miniredis.RunT(t)
	r := newSinkRig(t, redis.Server{Address: server.Addr()})
	add := func(c *redis.Commands) { c.IncrBy("n", 1) }
	server.SetError("LOADING Redis is loading the dataset in memory")
	r.expectFailure("LOADING", add)
	server.SetError("")
	r.write(1, []step{add})
	r.expect("1", "get", "n")
}

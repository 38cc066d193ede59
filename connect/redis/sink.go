package redis

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/topology/sink"
)

// Sink returns a sink that runs each row's commands exactly once, increments too. The function may be called several times
// for a row, and must add the same commands each time. If Redis would refuse one of them, the row is refused and none is run.
func Sink[T any](server Server, commands func(c *Commands, row T)) func() sink.Sink[T] {
	return func() sink.Sink[T] { return &commandSink[T]{server: server, commands: commands} }
}

const (
	// markerPrefix begins the sink's own keys.
	markerPrefix = "gale:batches"
	// sinkBatchBytes keeps batches small, since Redis does nothing else while it applies one.
	sinkBatchBytes = 256 << 10
	// partsAtOnce is how many slots of a cluster are written at the same time.
	partsAtOnce = 16
)

//go:embed sink.lua
var applySource string

var (
	apply = goredis.NewScript(applySource)
	// spanSlots does nothing, unless a cluster refuses it for its keys.
	spanSlots = goredis.NewScript("return 1")
)

type commandSink[T any] struct {
	server   Server
	commands func(*Commands, T)

	// client is nil until the server has answered.
	client    *goredis.Client
	isCluster bool
}

func (s *commandSink[T]) Check() error {
	if s.server.Address == "" || s.commands == nil {
		return errors.New("it needs a Server with an Address, and a function that adds a row's commands")
	}
	return nil
}

func (*commandSink[T]) Roll() (int64, time.Duration) { return sinkBatchBytes, 0 }

func (s *commandSink[T]) Close() error {
	if s.client == nil {
		return nil
	}
	return s.client.Close()
}

func (s *commandSink[T]) Write(ctx context.Context, batch *sink.Batch[T]) error {
	refused, err := s.write(ctx, batch)
	if goredis.IsPermissionError(err) {
		err = fmt.Errorf("%w. The user needs EVAL, EVALSHA, the rows' commands and keys, and the keys %s*", err, markerPrefix)
	}
	if err != nil {
		return fmt.Errorf("writing to Redis at %s: %w", s.server.Address, err)
	}
	for place, cause := range refused {
		batch.Refuse(place, cause)
	}
	return nil
}

func (s *commandSink[T]) write(ctx context.Context, batch *sink.Batch[T]) (map[int]error, error) {
	err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	parts, refused := s.split(batch)
	// One part rehearses itself. Of several, none may be applied until all have been rehearsed.
	if len(parts) > 1 || len(refused) > 0 {
		found, err := s.run(ctx, batch, parts, "rehearse")
		maps.Copy(refused, found)
		if err != nil || len(refused) > 0 {
			return refused, err
		}
	}
	return s.run(ctx, batch, parts, "apply")
}

func (s *commandSink[T]) connect(ctx context.Context) error {
	if s.client != nil {
		return nil
	}
	client, err := s.server.Connect()
	if err != nil {
		return err
	}
	err = spanSlots.Run(ctx, client, []string{markerPrefix + ":{0}", markerPrefix + ":{1}"}).Err()
	s.isCluster = goredis.HasErrorPrefix(err, "CROSSSLOT")
	if err != nil && !s.isCluster {
		_ = client.Close()
		return err
	}
	s.client = client
	return nil
}

// A part is the commands that one script can run: those of one slot in a cluster, and otherwise all.
type part struct {
	keys []string
	// places has each key's place in the script's KEYS, which count from 1.
	places map[string]int
	args   []any
}

// split returns the parts by their markers' keys, and the rows whose commands cannot be sent.
func (s *commandSink[T]) split(batch *sink.Batch[T]) (map[string]*part, map[int]error) {
	parts, refused := map[string]*part{}, map[int]error{}
	for place, row := range batch.Rows() {
		var c Commands
		s.commands(&c, row)
		if c.err != nil {
			refused[place] = c.err
			continue
		}
		for _, command := range c.list {
			markers := markerPrefix
			if s.isCluster {
				markers += ":{" + slotTags()[slotOfKey(command.key)] + "}"
			}
			if parts[markers] == nil {
				parts[markers] = &part{keys: []string{markers, markers + ":scratch"}, places: map[string]int{}}
			}
			parts[markers].add(place, command)
		}
	}
	return parts, refused
}

func (p *part) add(row int, c command) {
	if p.places[c.key] == 0 {
		p.keys = append(p.keys, c.key)
		p.places[c.key] = len(p.keys)
	}
	p.args = append(p.args, row, c.name, p.places[c.key], len(c.args))
	for _, arg := range c.args {
		p.args = append(p.args, arg)
	}
}

// run gives each part to the script, and returns the rows that it refuses.
func (s *commandSink[T]) run(ctx context.Context, batch *sink.Batch[T], parts map[string]*part, mode string) (map[int]error, error) {
	var mu sync.Mutex
	refused := map[int]error{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partsAtOnce)
	for _, p := range parts {
		group.Go(func() error {
			answer, err := apply.Run(ctx, s.client, p.keys, append([]any{batch.Writer, batch.Number, mode}, p.args...)...).StringSlice()
			if err != nil {
				return err
			}
			switch answer[0] {
			case "unable":
				return fmt.Errorf("%s. The user needs that command, and the server must be new enough to have it", answer[1])
			case "failed":
				return fmt.Errorf("the batch is stored, but without a command that failed though it had been rehearsed: %s", answer[1])
			}
			mu.Lock()
			defer mu.Unlock()
			for i := 1; i < len(answer); i += 2 {
				place, _ := strconv.Atoi(answer[i])
				refused[place] = errors.New(answer[i+1])
			}
			return nil
		})
	}
	return refused, group.Wait()
}

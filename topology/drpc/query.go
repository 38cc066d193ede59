package drpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/query"
	"github.com/galestream/gale/internal/schema"
)

// Query returns what a queryable state holds for a key, as of its topology's last checkpoint:
//
//	count, found, err := drpc.Query[int64](ctx, client.Call, "wordcount:count:counts", "wind")
//
// Call is [Client.Call], a local cluster's Call, or within a component [Call]. The function is TOPOLOGY:BOLT:STATE, or
// TOPOLOGY:OPERATOR for a stream. V is the state's own type: for a list a slice of its items, and for a map a map.
//
// While the topology rolls back or changes, a query waits. After 10 seconds it fails with [ErrOverloaded] or [ErrNotServed].
func Query[V any](
	ctx context.Context, call func(ctx context.Context, function, args string) (string, error), function string, key any,
) (value V, found bool, _ error) {
	codec, err := schema.For[V]()
	if err != nil {
		return value, false, fmt.Errorf("no state holds that type: %w", err)
	}
	stored, found, err := queryStored(ctx, call, function, key)
	if !found {
		return value, false, err
	}
	if err := codec.Decode(stored, &value); err != nil {
		return *new(V), false, fmt.Errorf("%s holds another type: %w", function, err)
	}
	return value, true, nil
}

func queryStored(
	ctx context.Context, call func(ctx context.Context, function, args string) (string, error), function string, key any,
) (stored []byte, found bool, _ error) {
	args, err := query.KeyText(&key)
	if err != nil {
		return nil, false, fmt.Errorf("cannot write the key: %w", err)
	}
	text, err := call(ctx, function+query.StoredSuffix, args)
	if failure, is := errors.AsType[*calls.Error](err); is {
		// The caller has never heard of the suffix.
		return nil, false, &calls.Error{Kind: failure.Kind, Message: strings.ReplaceAll(failure.Message, query.StoredSuffix, "")}
	}
	if err != nil {
		return nil, false, err
	}
	var answer query.Answer
	if err := json.Unmarshal([]byte(text), &answer); err != nil {
		return nil, false, fmt.Errorf("%s did not answer as a queryable state does: %w", function, err)
	}
	return answer.Stored, answer.Found, nil
}

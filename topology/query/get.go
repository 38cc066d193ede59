package query

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/queries"
	"github.com/galestream/gale/internal/schema"
)

// A Caller calls a DRPC function. It is the Call of a drpc.Client or of a local cluster, or within a component drpc.Call.
type Caller func(ctx context.Context, function, args string) (string, error)

// Get returns what a queryable state holds for a key, as of its topology's last checkpoint. The function is
// TOPOLOGY:BOLT:STATE, or TOPOLOGY:OPERATOR for a stream. V is the state's own type: for a list a slice of its items, and for
// a map a map.
//
// While the topology rolls back or changes, a query waits. After about 10 seconds it fails with drpc.ErrOverloaded,
// and may be repeated.
func Get[V any](ctx context.Context, call Caller, function string, key any) (value V, found bool, _ error) {
	codec, err := schema.For[V]()
	if err != nil {
		return value, false, fmt.Errorf("no state holds that type: %w", err)
	}
	stored, found, err := getStored(ctx, call, function, key)
	if !found {
		return value, false, err
	}
	if err := codec.Decode(stored, &value); err != nil {
		return *new(V), false, fmt.Errorf("%s holds another type: %w", function, err)
	}
	return value, true, nil
}

func getStored(ctx context.Context, call Caller, function string, key any) (stored []byte, found bool, _ error) {
	args, err := queries.KeyText(&key)
	if err != nil {
		return nil, false, fmt.Errorf("cannot write the key: %w", err)
	}
	text, err := call(ctx, function+queries.StoredSuffix, args)
	if failure, is := errors.AsType[*calls.Error](err); is {
		// The caller has never heard of the suffix.
		return nil, false, &calls.Error{Kind: failure.Kind, Message: strings.ReplaceAll(failure.Message, queries.StoredSuffix, "")}
	}
	if err != nil {
		return nil, false, err
	}
	var answer queries.Answer
	if err := json.Unmarshal([]byte(text), &answer); err != nil {
		return nil, false, fmt.Errorf("%s did not answer as a queryable state does: %w", function, err)
	}
	return answer.Stored, answer.Found, nil
}

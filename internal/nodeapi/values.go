package nodeapi

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/galestream/gale/internal/stats"
)

// valuesTimeout is how long a frozen worker can delay [Client.Values].
const valuesTimeout = 2 * time.Second

// Values asks workers for the users' data that their tasks can show, by task id. It needs an admin's role. There is an
// error for each worker that did not answer.
func (c Client) Values(ctx context.Context, workers []Worker) (all map[int]stats.Values, failures []error) {
	ctx, cancel := context.WithTimeout(ctx, valuesTimeout)
	defer cancel()
	answers, errs := make([]map[int]stats.Values, len(workers)), make([]error, len(workers))
	var asking sync.WaitGroup
	for i, w := range workers {
		asking.Go(func() { answers[i], errs[i] = c.valuesOf(ctx, w) })
	}
	asking.Wait()
	all = map[int]stats.Values{}
	for i, answer := range answers {
		maps.Copy(all, answer)
		if errs[i] != nil {
			failures = append(failures, errs[i])
		}
	}
	return all, failures
}

func (c Client) valuesOf(ctx context.Context, w Worker) (values map[int]stats.Values, _ error) {
	body, err := c.ask(ctx, w, ValuesPath, nil)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&values)
	return values, err
}

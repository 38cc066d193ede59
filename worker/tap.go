package worker

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/inspect"
	"github.com/galestream/gale/internal/secret"
	"github.com/galestream/gale/worker/internal/multilang"
)

// serveTap streams samples until the caller hangs up. If that reads slowly, it gets fewer.
func (e *engine) serveTap(w http.ResponseWriter, r *http.Request) error {
	request, err := inspect.ParseTap(r.URL.Query())
	if err != nil {
		return err
	}
	tasks := slices.DeleteFunc(slices.Clone(e.tasks), func(t *task) bool { return t.component.ID != request.Component })
	if len(tasks) == 0 {
		return fmt.Errorf("it runs no task of %.80q", request.Component)
	}
	component := tasks[0].component
	tap := &flow.Tap{Inputs: request.Inputs || len(component.Streams) == 0, Stream: request.Stream, Samples: make(chan flow.Sample, request.Rate)}
	if streams := component.StreamIDs(tap.Inputs); len(streams) == 0 {
		return fmt.Errorf("%q has no such tuples", component.ID)
	} else if tap.Stream != "" && !slices.Contains(streams, tap.Stream) {
		return fmt.Errorf("%q has no stream %.80q: choose from %q", component.ID, tap.Stream, streams)
	}
	for _, t := range tasks {
		defer t.outbox.AddTap(tap)()
	}
	tap.Allow(request.Rate)
	lines := json.NewEncoder(w)
	lines.SetEscapeHTML(false)
	for ticks := time.Tick(time.Second / time.Duration(request.Rate)); http.NewResponseController(w).Flush() == nil; {
		select {
		case <-ticks:
			tap.Allow(request.Rate)
		case s := <-tap.Samples:
			_ = lines.Encode(inspect.Tuple{ // the flush fails too
				Time: s.Time, Component: e.layout.ComponentOf(s.Task).ID, Task: s.Task, Stream: s.Stream.ID, Values: showValues(s),
			})
		case <-r.Context().Done():
			return nil
		}
	}
	return nil
}

func showValues(s flow.Sample) json.RawMessage {
	if s.Size > flow.MaxSampleBytes {
		return fmt.Appendf(nil, `"%d bytes, which is too large to show"`, s.Size)
	}
	object := []byte{'{'}
	for i, v := range s.Values.All() {
		if data, isBytes := v.([]byte); isBytes && utf8.Valid(data) {
			v = string(data) // a Kafka record, most likely
		}
		text, err := multilang.AppendValue(nil, v)
		if err != nil || !json.Valid(text) {
			text, _ = json.Marshal(fmt.Sprint(v))
		}
		field, _ := json.Marshal(s.Stream.Fields[i])
		if text = secret.MaskedValue(s.Stream.Fields[i], text); i > 0 {
			object = append(object, ',')
		}
		object = fmt.Appendf(object, "%s:%s", field, text)
	}
	return append(object, '}')
}

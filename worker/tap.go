package worker

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/secret"
	"github.com/galestream/gale/internal/value"
	"github.com/galestream/gale/worker/internal/multilang"
)

// serveTap streams samples until the caller hangs up. If that reads slowly, it gets fewer.
func (i inspector) serveTap(w http.ResponseWriter, r *http.Request) error {
	request, err := nodeapi.ParseTap(r.URL.Query())
	if err != nil {
		return err
	}
	layout := i.engine.Exchange().Layout
	component := layout.Component(request.Component)
	if component == nil {
		return fmt.Errorf("it runs no task of %.80q", request.Component)
	}
	tap, err := newTap(request, component)
	if err != nil {
		return err
	}
	tasks, remove := i.engine.AddTap(component, tap)
	defer remove()
	if tasks == 0 {
		return fmt.Errorf("it runs no task of %.80q", request.Component)
	}

	tap.Allow(request.Rate)
	ticks := time.Tick(time.Second / time.Duration(request.Rate))
	lines := json.NewEncoder(w)
	lines.SetEscapeHTML(false)
	for http.NewResponseController(w).Flush() == nil {
		select {
		case <-ticks:
			tap.Allow(request.Rate)
		case s := <-tap.Samples:
			_ = lines.Encode(nodeapi.Tuple{ // if it fails, so does the flush
				Time: s.Time, Component: layout.ComponentOf(s.Task).ID, Task: s.Task, Stream: s.Stream.ID, Values: showValues(s),
			})
		case <-r.Context().Done():
			return nil
		}
	}
	return nil
}

// newTap makes the tap that a request asks for. One on a bolt that emits nothing shows what that receives.
func newTap(request nodeapi.TapRequest, component *flow.Component) (*flow.Tap, error) {
	// A stream's sink declares only the ways out for its failures.
	isSink := component.Declared.FailuresTo != "" && config.TaskKeys.Get(component.Declared.Config) == config.MovableTaskKeys
	inputs := request.Inputs || len(component.Streams) == 0 || isSink && request.Stream == ""
	streams := component.StreamIDs(inputs)
	if len(streams) == 0 {
		return nil, fmt.Errorf("%q has no such tuples", component.ID)
	}
	if request.Stream != "" && !slices.Contains(streams, request.Stream) {
		return nil, fmt.Errorf("%q has no stream %.80q: choose from %q", component.ID, request.Stream, streams)
	}
	return &flow.Tap{Inputs: inputs, Stream: request.Stream, Samples: make(chan flow.Sample, request.Rate)}, nil
}

// showValues returns a JSON object with a sample's values, by field, and with its secrets masked.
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
		if record, isRecord := v.(value.JSON); isRecord {
			text, err = []byte(record), nil
		}
		if err != nil || !json.Valid(text) {
			text, _ = json.Marshal(fmt.Sprint(v))
		}
		field, _ := json.Marshal(s.Stream.Fields[i])
		text = secret.MaskedValue(s.Stream.Fields[i], text)
		if i > 0 {
			object = append(object, ',')
		}
		object = fmt.Appendf(object, "%s:%s", field, text)
	}
	return append(object, '}')
}

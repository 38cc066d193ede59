package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/time/rate"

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
	filter, _ := nodeapi.ParseFilter(request.Where) // ParseTap has checked it
	if err := checkFields(filter, tap.Fields(component)); err != nil {
		return err
	}
	tasks, remove := i.engine.AddTap(component, tap)
	defer remove()
	if tasks == 0 {
		return fmt.Errorf("it runs no task of %.80q", request.Component)
	}

	lines := json.NewEncoder(w)
	lines.SetEscapeHTML(false)
	flush := http.NewResponseController(w).Flush
	show := func(s flow.Sample, values json.RawMessage) error {
		err := lines.Encode(nodeapi.Tuple{
			Time: s.Time, Component: layout.ComponentOf(s.Task).ID, Task: s.Task, Stream: s.Stream.ID, Values: values,
			Input: tap.Inputs, Bytes: bytesIn(s),
		})
		return cmp.Or(err, flush())
	}
	if flush() == nil {
		passSamples(r.Context(), tap, filter, request.Rate, show)
	}
	return nil
}

// passSamples shows the samples that match, at most perSecond, until ctx ends or show fails. Without a filter the tasks
// copy no more than that. With one they copy as many as this goroutine can look at, and so never wait for it either.
func passSamples(ctx context.Context, tap *flow.Tap, filter nodeapi.Filter, perSecond int, show func(flow.Sample, json.RawMessage) error) {
	limit := rate.NewLimiter(rate.Limit(perSecond), perSecond)
	ticks := time.Tick(time.Second / time.Duration(perSecond))
	tap.Allow(cap(tap.Samples))
	for {
		// Those that wait in the channel count, or one would be dropped for each that is allowed too many.
		for len(filter) > 0 && limit.Tokens() >= 1 && tap.Allow(cap(tap.Samples)-len(tap.Samples)) {
			continue
		}
		select {
		case <-ticks:
			tap.Allow(perSecond)
		case s := <-tap.Samples:
			values := showValues(s)
			isWanted := len(filter) == 0 || filter.Matches(values) && limit.Allow()
			if isWanted && show(s, values) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

// checkFields refuses a condition that no tuple could meet, since none of the streams has its field.
func checkFields(filter nodeapi.Filter, fields []string) error {
	for _, path := range filter.Fields() {
		begins := func(field string) bool { return path == field || strings.HasPrefix(path, field+".") }
		if !slices.ContainsFunc(fields, begins) {
			return fmt.Errorf("those tuples have no field %.80q: choose from %q, and use a dot to go into a record", path, fields)
		}
	}
	return nil
}

// bytesIn is for [nodeapi.Tuple.Bytes].
func bytesIn(s flow.Sample) map[string]string {
	forms := map[string]string{}
	for i, v := range s.Values.All() {
		data, isBytes := v.([]byte)
		switch {
		case isBytes && utf8.Valid(data):
			forms[s.Stream.Fields[i]] = "text"
		case isBytes:
			forms[s.Stream.Fields[i]] = "base64"
		}
	}
	return forms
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
	room := request.Rate
	if len(request.Where) > 0 {
		room = nodeapi.MaxTapRate // a whole batch fits
	}
	return &flow.Tap{Inputs: inputs, Stream: request.Stream, Samples: make(chan flow.Sample, room)}, nil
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

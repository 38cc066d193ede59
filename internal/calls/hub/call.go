package hub

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/calls/link"
	"github.com/galestream/gale/internal/secret"
)

// maxErrorBytes is more than a server keeps of an error's text.
const maxErrorBytes = 8 << 10

// returnInfo is the JSON that travels with a request, as Storm's spout writes it.
type returnInfo struct {
	ID   string `json:"id"`
	Host string `json:"host"`
	Port int    `json:"port"`
}

func parseReturnInfo(text string) (info returnInfo, _ error) {
	err := json.Unmarshal([]byte(text), &info)
	if err != nil || info.ID == "" {
		return info, fmt.Errorf("%.200q is not the return-info of a call: pass on the DRPC spout's second value unchanged", text)
	}
	return info, nil
}

// A Ticket lets any worker of the topology end a call. Only the first answer or failure counts.
type Ticket struct {
	server *server
	id     string
}

// ReturnInfo returns the text from which [Hub.Find] makes the same ticket.
func (t Ticket) ReturnInfo() string {
	text, _ := json.Marshal(returnInfo{t.id, t.server.host, t.server.port}) // strings and a number cannot fail
	return string(text)
}

// Answer sends the result. It fails only if too much is waiting to be sent to the server.
func (t Ticket) Answer(result string) error {
	if len(result) > link.MaxBodyBytes {
		t.Fail(fmt.Errorf("the call's result has %d bytes, and no DRPC server takes more than %d", len(result), link.MaxBodyBytes))
		return nil
	}
	if !t.server.send(link.Message{Verb: link.Answer, ID: t.id, Body: result}) {
		return fmt.Errorf("%d bytes of results are waiting for the DRPC server at %s, which is all that a worker keeps",
			outboxBytes, t.server.address())
	}
	return nil
}

// Fail gives the caller err's text, without the secrets in it. A [*calls.Error] keeps its kind.
func (t Ticket) Fail(err error) {
	failure := calls.AsError(err)
	text := secret.Scrub(failure.Message)
	t.server.sendOrBreak(link.Message{Verb: link.Fail, ID: t.id, Kind: failure.Kind, Body: text[:min(len(text), maxErrorBytes)]})
}

// Watch returns a context that ends when the call has, for whatever reason, or when its server is lost.
func (t Ticket) Watch() context.Context {
	ctx, isNew := t.server.follow(t.id, false)
	if isNew {
		t.server.sendOrBreak(link.Message{Verb: link.Watch, ID: t.id})
	}
	return ctx
}

// A Call is a request that a server has given to this worker.
type Call struct {
	Ticket
	Args string
	ctx  context.Context
}

// Context ends when the call has: it was answered or failed, its caller hung up, or its server was lost.
func (c *Call) Context() context.Context { return c.ctx }

// Redirect gives the call back to the server, for whoever serves function; or, if that is empty, for another task that
// serves the call's own. Nothing must have been done for the call, and c is of no more use.
func (c *Call) Redirect(function string) {
	c.server.forget(c.id)
	c.server.sendOrBreak(link.Message{Verb: link.Redirect, ID: c.id, Function: function})
}

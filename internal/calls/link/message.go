// Package link is the protocol between a DRPC server and a worker. The server pushes calls down a link as they come,
// and either end may send at any time.
//
// A bundle carries its own worker, so later servers must understand this: messages only ever gain fields and verbs,
// and an unknown verb is ignored.
package link

import "github.com/galestream/gale/internal/calls"

// Greeting opens a link, on the port of Storm's invocations service. Read as the length of a Thrift frame, it is far
// above every limit.
const Greeting = "GAL1"

// A Verb says what a [Message] is.
type Verb int

// The verbs, with the fields that each uses.
const (
	// Ping shows that the sender is alive. It is also the server's first message on a link that it accepts.
	Ping Verb = iota + 1
	// Refuse is the server's only message on a link that it does not accept. Body says why.
	Refuse
	// Serve offers to take calls of Function, under a number Offer that the worker chooses. Withdraw ends the Offer.
	Serve
	Withdraw
	// Call gives the call ID, with its arguments in Body, to an Offer.
	Call
	// Answer ends the call ID with the result in Body, and Fail with an error of a Kind, whose text is Body.
	Answer
	Fail
	// Redirect gives the call ID back, for whoever serves Function.
	Redirect
	// Watch asks for an Ended. That is also sent, unasked, to the worker that was given the call ID.
	Watch
	Ended
	// Await says that Function is about to be withdrawn only for a change of its topology, so its calls should wait.
	Await
	// Retire says that Function has been withdrawn, and is not expected back.
	Retire
)

// A Message travels as its length in four bytes, and then as CBOR.
type Message struct {
	Verb     Verb       `cbor:"1,keyasint"`
	ID       string     `cbor:"2,keyasint,omitempty"`
	Offer    int        `cbor:"3,keyasint,omitempty"`
	Function string     `cbor:"4,keyasint,omitempty"`
	Body     string     `cbor:"5,keyasint,omitempty"`
	Kind     calls.Kind `cbor:"6,keyasint,omitempty"`
	// Epoch, unless 0, makes a Serve an offer of queries: see hub.ServeQueries.
	Epoch int64 `cbor:"7,keyasint,omitempty"`
}

// size is roughly the memory that m takes in a queue.
func (m Message) size() int { return 100 + len(m.ID) + len(m.Function) + len(m.Body) }

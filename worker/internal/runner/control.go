package runner

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/worker/internal/checkpoint"
	"github.com/galestream/gale/zkstate"
)

// maxEnvelopeBytes is the limit of a whole manifest, of which an envelope carries one worker's part.
const maxEnvelopeBytes = 256 << 20

// An envelope is one line of JSON on a control link. It has a message or a report.
type envelope struct {
	Message *checkpoint.Message `json:"message,omitempty"`
	Report  *report             `json:"report,omitempty"`
}

// A briefing is the payload of a Prepare. A run's workers are those that its coordinator knew, whatever the others have
// read from ZooKeeper so far.
type briefing struct {
	Claim   Claim            `json:"claim"`
	Workers []zkstate.Worker `json:"workers"`
}

// A report is what a participant has to say for the topology's status. It replaces the one before.
type report struct {
	// Waiting is what the open checkpoint waits for.
	Waiting []string `json:"waiting,omitempty"`
	Problem string   `json:"problem,omitempty"`
	// CannotRestore says that Problem keeps the run from starting.
	CannotRestore bool `json:"cannot_restore,omitempty"`
	HasOneCopy    bool `json:"has_one_copy,omitempty"`
	// Progress grows while the worker fetches or upgrades its state.
	Progress int64 `json:"progress,omitempty"`
}

// exchange carries envelopes both ways until ctx ends or conn breaks. It then closes conn, and says why.
func exchange(ctx context.Context, conn net.Conn, outbox *mailbox[envelope], receive func(envelope)) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return writeEnvelopes(ctx, conn, outbox) })
	group.Go(func() error { return readEnvelopes(conn, receive) })
	<-ctx.Done()
	_ = conn.Close()
	return group.Wait()
}

func writeEnvelopes(ctx context.Context, w io.Writer, outbox *mailbox[envelope]) error {
	lines := json.NewEncoder(w)
	for {
		select {
		case <-outbox.ready:
		case <-ctx.Done():
			return ctx.Err()
		}
		for _, e := range outbox.takeAll() {
			if err := lines.Encode(e); err != nil {
				return err
			}
		}
	}
}

func readEnvelopes(r io.Reader, receive func(envelope)) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxEnvelopeBytes)
	for lines.Scan() {
		var e envelope
		if err := json.Unmarshal(lines.Bytes(), &e); err != nil {
			return err
		}
		receive(e)
	}
	return cmp.Or(lines.Err(), io.EOF)
}

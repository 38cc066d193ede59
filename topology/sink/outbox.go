package sink

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/value"
	"github.com/galestream/gale/topology"
)

// This file keeps a task's undelivered batches in its state. docs/formats.md has the format.

const (
	// chunkBytes is the size at which rows are put into state, as one entry.
	chunkBytes = 64 << 10
	// numbersPerCheckpoint spaces batches' numbers, so that a checkpoint's batches follow those of all before it.
	numbersPerCheckpoint = 1_000_000
)

// All keyed state is under the writer's name, at a hash that the writer's task owned.
var (
	headers = keyed.NewMap[int64, header](graph.SinkBatches)
	chunks  = keyed.NewMap[chunkID, []byte](graph.SinkRows)
	eras    = keyed.NewTable[era](graph.SinkEra)
)

// A header describes a stored batch.
type header struct {
	// Copy is the id of the copy of the state in which the batch was opened, or "" if the state had never been copied.
	Copy   string
	Era    int64
	Rows   int
	Chunks int
	Bytes  int64
	// Schema is that of the rows' type.
	Schema string
	// Refused lists, in order, the rows that have gone to FailuresTo.
	Refused []int
}

func (h *header) rowsLeft() int { return h.Rows - len(h.Refused) }

type chunkID struct {
	Batch int64
	Index int
}

// An era is a stretch of checkpoints in which a sink has one number of tasks, and the same inputs. A key's rows may go to
// another task in the next era, so they keep their order only if each era is delivered whole before the next.
type era struct {
	Tasks int
	// Inputs describes the sources and their groupings. It is only ever compared.
	Inputs string
	// Since is the first checkpoint, which also names the era.
	Since int64
}

const currentEra = "current"

// A parcel is an undelivered batch.
type parcel struct {
	header
	// key has the writer that stored the batch, and writer is the one that delivers it. They differ in a copy of a topology.
	key    keyed.Key
	writer string
	number int64
	// awaits is the checkpoint that must be committed before the batch is written.
	awaits   int64
	openedAt time.Time
}

// An outbox is a task's undelivered batches.
type outbox struct {
	// The task's own batches have this key, id of the copy, writer, era and schema.
	key    keyed.Key
	copyID string
	writer string
	era    int64
	schema string

	// checkpoint is the next that the task will pass, and serial counts the batches that were opened for it.
	checkpoint, serial int64
	// closed take no more rows, and are in order of delivery. closedBytes and rows are sums, the latter with open's.
	closed      []*parcel
	closedBytes int64
	rows        int64
	// open takes the rows, and is nil until there is one. tail holds those that are not yet in state.
	open *parcel
	tail []byte
}

// openOutbox reads what the task has inherited. A batch that was still open is closed, as every run from that checkpoint
// does alike, since an earlier one may have delivered it.
func openOutbox(task *topology.Task, rowSchema string) *outbox {
	surroundings, component := surroundingsOf(task), componentOf(task)
	state, _ := surroundings.State().(*keyed.Task)
	run, tasks := surroundings.Run(), component.Tasks.Len()
	writer := writerName(run.Lineage, component.ID, task.Index(), tasks)
	o := &outbox{copyID: run.Copy, writer: writer, schema: rowSchema, checkpoint: run.Restored + 1}
	o.key = keyed.NewKey(state, (*program.Task)(task).OwnHash(), value.AppendKey(nil, value.AppendString(nil, o.writer)))
	o.inherit(state)

	current, _ := eras.Get(state, currentEra)
	inputs := fmt.Sprintf("%q", component.Declared.Inputs)
	if current.Tasks != tasks || current.Inputs != inputs {
		current = era{Tasks: tasks, Inputs: inputs, Since: o.checkpoint}
		eras.Set(state, currentEra, current)
	}
	o.era = current.Since
	return o
}

// inherit takes over the batches that are in the task's state.
func (o *outbox) inherit(state *keyed.Task) {
	for key := range headers.Keys(state) {
		key = key.WithBytes(slices.Clone(key.Bytes()))
		stored, _ := value.FromKey(key.Bytes()).At(0).Any().(string)
		for number, h := range headers.All(key) {
			writer := inheritedWriter(stored, h.Copy, o.copyID)
			o.closed = append(o.closed, &parcel{header: h, key: key, writer: writer, number: number})
			o.closedBytes += h.Bytes
			o.rows += int64(h.rowsLeft())
		}
	}
	slices.SortFunc(o.closed, func(a, b *parcel) int { return cmp.Compare(a.number, b.number) })
}

// findMisfit returns the schema of a batch that earlier code has left, and whose rows the present type cannot hold.
func (o *outbox) findMisfit() (rowSchema string, found bool) {
	asState := func(rowSchema string) []graph.State {
		return []graph.State{{Name: "rows", Kind: graph.ListState, Schema: []byte(rowSchema)}}
	}
	fits := map[string]bool{o.schema: true}
	for _, p := range o.closed {
		if !fits[p.Schema] && schema.CheckChanges(asState(p.Schema), asState(o.schema)) != nil {
			return p.Schema, true
		}
		fits[p.Schema] = true
	}
	return "", false
}

// add appends an encoded row to the open batch.
func (o *outbox) add(row []byte) {
	if o.open == nil {
		o.serial++
		o.open = &parcel{
			header: header{Copy: o.copyID, Era: o.era, Schema: o.schema}, key: o.key, writer: o.writer,
			number: o.checkpoint*numbersPerCheckpoint + o.serial, openedAt: time.Now(),
		}
	}
	if len(o.tail) == 0 {
		o.saveHeader(o.open) // the edit is what asks for a checkpoint
	}
	o.tail = binary.AppendUvarint(o.tail, uint64(len(row)))
	o.tail = append(o.tail, row...)
	o.open.Rows++
	o.open.Bytes += int64(len(row))
	o.rows++
	if len(o.tail) >= chunkBytes {
		o.saveTail()
	}
}

func (o *outbox) saveHeader(p *parcel) {
	h := p.header
	h.Refused = slices.Clone(h.Refused)
	headers.Set(p.key, p.number, h)
}

func (o *outbox) saveTail() {
	if len(o.tail) == 0 {
		return
	}
	p := o.open
	chunks.Set(p.key, chunkID{p.number, p.Chunks}, slices.Clone(o.tail))
	p.Chunks++
	o.saveHeader(p)
	o.tail = o.tail[:0]
}

// mayClose keeps the numbers of one checkpoint's batches below the next one's.
func (o *outbox) mayClose() bool { return o.serial < numbersPerCheckpoint-1 }

// close ends the open batch, which the next checkpoint then commits.
func (o *outbox) close() {
	o.saveTail()
	o.open.awaits = o.checkpoint
	o.closed = append(o.closed, o.open)
	o.closedBytes += o.open.Bytes
	o.open = nil
}

// pass puts all rows into state, for a checkpoint.
func (o *outbox) pass(checkpoint int64) {
	o.saveTail()
	o.checkpoint, o.serial = checkpoint+1, 0
}

// first returns the batch that is to be delivered next, or nil.
func (o *outbox) first() *parcel {
	if len(o.closed) == 0 {
		return nil
	}
	return o.closed[0]
}

// oldestEra returns 0 if there are no batches.
func (o *outbox) oldestEra() int64 {
	if p := cmp.Or(o.first(), o.open); p != nil {
		return p.Era
	}
	return 0
}

// load returns a batch's rows, as [storedRows].
func (o *outbox) load(p *parcel) storedRows {
	loaded := storedRows{refused: slices.Clone(p.Refused)}
	for index := range p.Chunks {
		chunk, isStored := chunks.Get(p.key, chunkID{p.number, index})
		if !isStored {
			panic("a batch of the sink has lost some of its rows")
		}
		loaded.chunks = append(loaded.chunks, chunk)
	}
	return loaded
}

// strike takes refused rows out of the first batch. It may not be written again until a checkpoint has recorded that,
// or a rollback would bring back rows that the store then skips, and forget that they were refused.
func (o *outbox) strike(rows []int) {
	p := o.first()
	p.Refused = slices.Sorted(slices.Values(append(p.Refused, rows...)))
	p.awaits = o.checkpoint
	o.rows -= int64(len(rows))
	o.saveHeader(p)
}

// dropFirst deletes the first batch.
func (o *outbox) dropFirst() {
	p := o.first()
	for index := range p.Chunks {
		chunks.Delete(p.key, chunkID{p.number, index})
	}
	headers.Delete(p.key, p.number)
	o.closed = slices.Delete(o.closed, 0, 1)
	o.closedBytes -= p.Bytes
	o.rows -= int64(p.rowsLeft())
}

// storedRows are a batch's rows in memory. Nothing changes them, so any goroutine may read them.
type storedRows struct {
	chunks  [][]byte
	refused []int
}

// all yields the encoded rows that have not been refused, each with its place among those that the batch first had.
func (s storedRows) all() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		place, refused := 0, s.refused
		for _, chunk := range s.chunks {
			for ; len(chunk) > 0; place++ {
				size, sizeBytes := binary.Uvarint(chunk)
				row := chunk[sizeBytes:][:size]
				chunk = chunk[sizeBytes+len(row):]
				if len(refused) > 0 && refused[0] == place {
					refused = refused[1:]
				} else if !yield(place, row) {
					return
				}
			}
		}
	}
}

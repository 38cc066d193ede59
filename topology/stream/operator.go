package stream

// An operator is the code of one node in one task. It takes up to maxWidth records at a time, each with its event time in
// Unix milliseconds, which means nothing on a stream that is not timed. It neither keeps nor changes the two slices.
//
// Go cannot inline a function that is given as a value, and to recover from a panic costs more than most users' functions
// do. A loop over several records pays for both once, and lets the processor work on several records together.
type operator[T any] func(records []T, times []int64)

// A work function calls a user's function for each record, and keeps the results. Before each call it sets [caller.place],
// so that an error or a panic is known to be that record's, and all before it to be done.
type work[T any] func(records []T, times []int64) error

// newOperator returns one that does some work, and then has passOn send the results of the records that are done.
//
// A record whose work fails is dealt with on the spot, as [caller.persist] says. The results before it go on first, and the
// records behind it wait. So no operator sees a record twice, or out of order.
func newOperator[T any](c *caller, in *Stream[T], do work[T], passOn operator[T]) operator[T] {
	return func(records []T, times []int64) {
		for len(records) > 0 {
			err := c.try(func() error { return do(records, times) })
			if err == nil {
				passOn(records, times)
				return
			}
			failed := c.place
			passOn(records[:failed], times[:failed])

			one, itsTime := records[failed:][:1], times[failed:][:1]
			if c.retry(err, in.show(&one[0]), func() error { return do(one, itsTime) }) {
				passOn(one, itsTime)
			}
			records, times = records[failed+1:], times[failed+1:]
		}
	}
}

// passNothing is the passOn of an operator whose records leave the task.
func passNothing[T any]([]T, []int64) {}

// eachRecord returns an operator that gives the records, one by one, to a function that sends them out of the task. After
// an error or a panic, that must have sent nothing.
func eachRecord[T any](c *caller, in *Stream[T], send func(record *T, at int64) error) operator[T] {
	isTimed := in.node.isTimed
	do := func(records []T, times []int64) error {
		for i := range records {
			c.place = i
			var at int64
			if isTimed {
				at = times[i]
			}
			if err := send(&records[i], at); err != nil {
				return err
			}
		}
		return nil
	}
	return newOperator(c, in, do, passNothing[T])
}

// maxKeptResults is the longest buffer of results that an operator keeps for its next records.
const maxKeptResults = 4096

// results gathers what calls emit. A result goes on only if its call has succeeded, which is when it gets its time.
type results[U any] struct {
	all   []U
	times []int64
}

func (r *results[U]) add(result U) { r.all = append(r.all, result) }

// confirm gives an event time to the results of the call that has just succeeded.
func (r *results[U]) confirm(at int64) {
	for len(r.times) < len(r.all) {
		r.times = append(r.times, at)
	}
}

// dropUnconfirmed forgets the results of a call that has failed.
func (r *results[U]) dropUnconfirmed() {
	clear(r.all[len(r.times):])
	r.all = r.all[:len(r.times)]
}

// passTo sends the confirmed results on, and forgets all.
func (r *results[U]) passTo(next *outlet[U]) {
	if len(r.all) == 0 {
		return
	}
	next.passAll(r.all[:len(r.times)], r.times)
	clear(r.all)
	r.all, r.times = r.all[:0], r.times[:0]
	if cap(r.all) > maxKeptResults {
		r.all, r.times = nil, nil
	}
}

// resized returns a buffer of that length. Most operators get one record at a time, and never need a longer one.
func resized[T any](buffer []T, length int) []T {
	if length > cap(buffer) {
		return make([]T, length, min(2*length, maxWidth))
	}
	return buffer[:length]
}

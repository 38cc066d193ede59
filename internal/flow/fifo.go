package flow

// A fifo is a queue whose items are contiguous, and which allocates only while it grows.
type fifo[T any] struct {
	items []T
	head  int
}

// maxIdleItems is the largest capacity that an empty fifo keeps.
const maxIdleItems = 2 << 20

func (f *fifo[T]) len() int    { return len(f.items) - f.head }
func (f *fifo[T]) push(item T) { f.items = append(f.items, item) }
func (f *fifo[T]) peek() []T   { return f.items[f.head:] }

// last returns the newest item, or nil if there is none.
func (f *fifo[T]) last() *T {
	if f.len() == 0 {
		return nil
	}
	return &f.items[len(f.items)-1]
}

func (f *fifo[T]) pop() T {
	item := f.items[f.head]
	clear(f.items[f.head : f.head+1])
	f.drop(1)
	return item
}

// drop removes the n oldest items. The rest move to the front once more has been dropped than is left, so each item
// is moved about once.
func (f *fifo[T]) drop(n int) {
	f.head += n
	if f.head < f.len() {
		return
	}
	left := copy(f.items, f.peek())
	clear(f.peek())
	f.items, f.head = f.items[:left], 0
	if left == 0 && cap(f.items) > maxIdleItems {
		f.items = nil
	}
}

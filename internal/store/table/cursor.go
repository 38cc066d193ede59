package table

import "slices"

// A Cursor walks a table in order.
type Cursor struct {
	// Entry is the one at which the cursor is. Its bytes must not be changed. Unless the cursor is a
	// [Reader.Stream], they stay valid after it has moved.
	Entry Entry

	reader   *Reader
	sections []*section // after the present one
	index    []byte     // the present section's pointers to the blocks after the present one
	block    []byte     // the present block's entries after Entry

	isStream bool
	// ahead is the bytes of the table from aheadAt on that a stream has read last.
	ahead   []byte
	aheadAt int64
}

// Cursor returns a cursor that is nowhere until it seeks.
func (r *Reader) Cursor() *Cursor { return &Cursor{reader: r} }

// streamBytes is how much a stream reads at once.
const streamBytes = 128 << 10

// Stream returns a cursor for a long walk. It reads many blocks at once, and into the same memory each time.
func (r *Reader) Stream() *Cursor { return &Cursor{reader: r, isStream: true} }

func (c *Cursor) readBlock(s span) ([]byte, error) {
	if !c.isStream || s.offset < 0 || s.size <= checksumSize || s.size > c.reader.size-s.offset {
		return c.reader.readBlock(s, nil)
	}
	if !c.hasAhead(s) {
		size := int(min(max(s.size, streamBytes), c.reader.size-s.offset))
		c.ahead = slices.Grow(c.ahead[:0], size)[:size]
		n, _ := c.reader.source.ReadAt(c.ahead, c.reader.offset+s.offset) // a failure is met again below
		c.ahead, c.aheadAt = c.ahead[:n], s.offset
	}
	if c.hasAhead(s) {
		if payload, isWhole := payloadOf(c.ahead[s.offset-c.aheadAt:][:s.size]); isWhole {
			return payload, nil
		}
	}
	c.ahead = c.ahead[:0]
	return c.reader.readBlock(s, nil) // which repairs the file, or says what is wrong with it
}

func (c *Cursor) hasAhead(s span) bool {
	return s.offset >= c.aheadAt && s.offset+s.size <= c.aheadAt+int64(len(c.ahead))
}

// Seek moves to the first entry that is not before key, and reports whether there is one.
func (c *Cursor) Seek(key *Key) (bool, error) {
	c.sections, c.index, c.block = nil, nil, nil
	sections, err := c.reader.sectionsFrom(key)
	if len(sections) == 0 {
		return false, err
	}
	summary, err := c.reader.summaryOf(sections[0])
	if err != nil {
		return false, err
	}
	var pointer Entry
	index, _ := seek(summary.index, key, &pointer)
	block, err := c.readBlock(spanOf(&pointer))
	if err != nil {
		return false, err
	}
	block, found := seek(block, key, &c.Entry)
	c.sections, c.index, c.block = sections[1:], index, block
	return found, nil
}

// Next moves to the next entry, and reports whether there is one.
func (c *Cursor) Next() (bool, error) {
	if len(c.block) == 0 {
		more, err := c.nextBlock()
		if !more {
			return false, err
		}
	}
	size := Decode(c.block, &c.Entry)
	if size == 0 {
		return false, c.reader.source.Try(func() error { return ErrDamaged })
	}
	c.block = c.block[size:]
	return true, nil
}

func (c *Cursor) nextBlock() (bool, error) {
	if len(c.index) == 0 {
		if len(c.sections) == 0 {
			return false, nil
		}
		// A long walk goes past the cache, from which it would push what look-ups need.
		summary, err := c.reader.readSummary(c.sections[0])
		if err != nil {
			return false, err
		}
		c.sections, c.index = c.sections[1:], summary.index
	}
	var pointer Entry
	size := Decode(c.index, &pointer)
	block, err := c.readBlock(spanOf(&pointer))
	c.index, c.block = c.index[size:], block
	return err == nil, err
}

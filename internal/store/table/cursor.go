package table

// A Cursor walks a table in order.
type Cursor struct {
	// Entry is the one at which the cursor is. Its bytes stay valid after the cursor has moved, and must not be changed.
	Entry Entry

	reader   *Reader
	sections []*section // after the present one
	index    []byte     // the present section's pointers to the blocks after the present one
	block    []byte     // the present block's entries after Entry
}

// Cursor returns a cursor that is nowhere until it seeks.
func (r *Reader) Cursor() *Cursor { return &Cursor{reader: r} }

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
	block, err := c.reader.readBlock(spanOf(&pointer), nil)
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
	block, err := c.reader.readBlock(spanOf(&pointer), nil)
	c.index, c.block = c.index[size:], block
	return err == nil, err
}

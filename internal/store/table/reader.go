package table

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
)

// ErrDamaged marks a table whose bytes are not those that were written.
var ErrDamaged = errors.New("damaged")

// A Source is the file that a table is in.
type Source interface {
	io.ReaderAt
	// Try calls attempt, which reads and checks something. If that fails it may repair the file and call it again. Its error
	// names the file.
	Try(attempt func() error) error
}

// A Reader reads one table, and nothing of it before it is asked to. It is safe for concurrent use.
type Reader struct {
	source       Source
	offset, size int64
	cache        *Cache
	sections     atomic.Pointer[sectionList]
}

// A sectionList is a table's sections, in order.
type sectionList struct {
	all []*section
	// ends repeats the start of each one's last key, so that a search reads little memory.
	ends []position
}

type position struct{ order, hash uint64 }

// firstFrom returns the place of the first section that does not end before key.
func (l *sectionList) firstFrom(key *Key) int {
	return sort.Search(len(l.ends), func(i int) bool {
		if end := l.ends[i]; end.order == key.Order && end.hash != key.Hash {
			return end.hash > key.Hash
		}
		return Compare(&l.all[i].last, key) >= 0
	})
}

// NewReader returns a reader of the table at that place in source.
func NewReader(source Source, offset, size int64, cache *Cache) *Reader {
	return &Reader{source: source, offset: offset, size: size, cache: cache}
}

// Release gives back r's share of the cache.
func (r *Reader) Release() {
	if sections := r.sections.Load(); sections != nil {
		r.cache.forget(sections.all)
	}
}

var buffers = sync.Pool{New: func() any { return new([blockSize + checksumSize]byte) }}

// Get returns the entry of a key, which may be a tombstone. The fingerprint is the key's.
func (r *Reader) Get(key *Key, fingerprint uint64) (Entry, bool, error) {
	sections, err := r.sectionsFrom(key)
	if len(sections) == 0 {
		return Entry{}, false, err
	}
	filter, err := r.filterOf(sections[0])
	if err != nil || !filter.mayHave(fingerprint) {
		return Entry{}, false, err
	}
	summary, err := r.summaryOf(sections[0])
	if err != nil {
		return Entry{}, false, err
	}
	var e Entry
	if _, found := seek(summary.index, key, &e); !found {
		return Entry{}, false, nil
	}
	buffer := buffers.Get().(*[blockSize + checksumSize]byte)
	defer buffers.Put(buffer)
	block, err := r.readBlock(spanOf(&e), buffer[:])
	if err != nil {
		return Entry{}, false, err
	}
	if _, found := seek(block, key, &e); !found || Compare(&e.Key, key) != 0 {
		return Entry{}, false, nil
	}
	e.Key, e.Value = *key, bytes.Clone(e.Value)
	return e, true, nil
}

// MayHaveKey reports false only if the table has no entry of from's key at or after from's subkey.
func (r *Reader) MayHaveKey(from *Key) (bool, error) {
	sections, err := r.sectionsFrom(from)
	if len(sections) == 0 {
		return false, err
	}
	filter, err := r.filterOf(sections[0])
	if err != nil {
		return false, err
	}
	return filter.mayHave(KeyFingerprint(from)), nil
}

// seek sets e to the first entry of a block that is not before key, and returns what follows that entry.
func seek(block []byte, key *Key, e *Entry) (rest []byte, found bool) {
	for {
		block = skipBelow(block, key.Hash)
		size := Decode(block, e)
		if size == 0 {
			return nil, false
		}
		block = block[size:]
		if Compare(&e.Key, key) >= 0 {
			return block, true
		}
	}
}

// sectionsFrom returns the sections that do not end before key.
func (r *Reader) sectionsFrom(key *Key) ([]*section, error) {
	if r.sections.Load() == nil {
		loaded, err := r.loadSections()
		if err != nil {
			return nil, err
		}
		r.sections.CompareAndSwap(nil, loaded)
	}
	sections := r.sections.Load()
	return sections.all[sections.firstFrom(key):], nil
}

func (r *Reader) loadSections() (*sectionList, error) {
	var list []byte
	err := r.source.Try(func() error {
		end := r.size - int64(footerSize)
		footer, err := r.readSpan(span{end, int64(footerSize)}, nil)
		if err != nil {
			return err
		}
		if string(footer[5:]) != magic {
			return fmt.Errorf("%w: no table ends at byte %d", ErrDamaged, r.offset+r.size)
		}
		if footer[4] != version {
			return fmt.Errorf("%w, or from a later release: a table has version %d, not %d", ErrDamaged, footer[4], version)
		}
		size := int64(binary.LittleEndian.Uint32(footer))
		list, err = r.readChecked(span{end - size, size}, nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	sections := new(sectionList)
	for {
		var pointer Entry
		size := Decode(list, &pointer)
		if size == 0 {
			return sections, nil
		}
		sections.all = append(sections.all, &section{last: pointer.Key, span: spanOf(&pointer)})
		sections.ends = append(sections.ends, position{pointer.Order, pointer.Hash})
		list = list[size:]
	}
}

func (r *Reader) filterOf(s *section) (filter, error) {
	if cached := s.summary.Load(); cached != nil {
		s.markUsed()
		return cached.filter, nil
	}
	loaded, err := r.summaryOf(s)
	return loaded.filter, err
}

// summaryOf returns one that has its index.
func (r *Reader) summaryOf(s *section) (*summary, error) {
	if cached := s.summary.Load(); cached != nil && cached.index != nil {
		s.markUsed()
		return cached, nil
	}
	loaded, err := r.readSummary(s)
	if err == nil {
		r.cache.add(s, loaded)
	}
	return loaded, err
}

func (r *Reader) readSummary(s *section) (*summary, error) {
	var loaded summary
	err := r.source.Try(func() error {
		block, err := r.readChecked(s.span, nil)
		if err != nil {
			return err
		}
		d := decoder{data: block}
		loaded.filter = d.bytes()
		loaded.index = block[d.at:]
		if len(loaded.filter) == 0 {
			return fmt.Errorf("%w: the block at byte %d has no filter", ErrDamaged, r.offset+s.span.offset)
		}
		return nil
	})
	return &loaded, err
}

// readBlock returns a block's payload, in buffer if it fits.
func (r *Reader) readBlock(s span, buffer []byte) (block []byte, err error) {
	err = r.source.Try(func() error {
		block, err = r.readChecked(s, buffer)
		return err
	})
	return block, err
}

func (r *Reader) readChecked(s span, buffer []byte) ([]byte, error) {
	block, err := r.readSpan(s, buffer)
	if err != nil {
		return nil, err
	}
	payload, isWhole := payloadOf(block)
	if !isWhole {
		return nil, fmt.Errorf("%w: the block at byte %d has the wrong checksum", ErrDamaged, r.offset+s.offset)
	}
	return payload, nil
}

func payloadOf(block []byte) (payload []byte, isWhole bool) {
	end := len(block) - checksumSize
	return block[:end], crc32.Checksum(block[:end], castagnoli) == binary.LittleEndian.Uint32(block[end:])
}

func (r *Reader) readSpan(s span, buffer []byte) ([]byte, error) {
	if s.offset < 0 || s.size <= checksumSize || s.size > r.size-s.offset {
		return nil, fmt.Errorf("%w: the table at byte %d points outside itself", ErrDamaged, r.offset)
	}
	buffer = slices.Grow(buffer[:0], int(s.size))[:s.size]
	n, err := r.source.ReadAt(buffer, r.offset+s.offset)
	if n == len(buffer) {
		return buffer, nil
	}
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%w: it is cut short before byte %d", ErrDamaged, r.offset+s.offset+s.size)
	}
	return nil, err
}

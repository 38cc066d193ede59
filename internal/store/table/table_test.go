package table

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
)

type memory struct {
	*bytes.Reader
	reads int
}

func (m *memory) ReadAt(data []byte, offset int64) (int, error) {
	m.reads++
	return m.Reader.ReadAt(data, offset)
}

func (*memory) Try(attempt func() error) error { return attempt() }

// nth has even hashes, and a hundred subkeys for every tenth key.
func nth(n int) *Entry {
	e := &Entry{Key: Key{Hash: uint64(2 * n), Key: fmt.Append(nil, "key", n)}, Value: fmt.Appendf(nil, "%-40d", n)}
	if n/100%10 == 1 {
		e.Key = Key{Hash: uint64(2 * (n - n%100)), Key: []byte("map"), Subkey: []byte{byte(n % 100)}}
	}
	return e
}

func build(t *testing.T, entries int) []byte {
	var out bytes.Buffer
	w := NewWriter(&out)
	var bound int64
	for n := range entries {
		bound = w.SizeWith(nth(n))
		if err := w.Add(nth(n)); err != nil {
			t.Fatal(err)
		}
	}
	size, err := w.Finish()
	if err != nil || size != int64(out.Len()) || size > bound {
		t.Fatalf("Finish = %d, %v, with %d bytes written and a bound of %d", size, err, out.Len(), bound)
	}
	return out.Bytes()
}

func openTable(data []byte, size int, cache int64) (*Reader, *memory) {
	source := &memory{Reader: bytes.NewReader(data)}
	return NewReader(source, 0, int64(size), NewCache(cache)), source
}

func count(c *Cursor) (int, error) {
	n := 0
	found, err := c.Seek(&Key{})
	for ; found; found, err = c.Next() {
		if want := nth(n); Compare(&c.Entry.Key, &want.Key) != 0 || !bytes.Equal(c.Entry.Value, want.Value) {
			return n, fmt.Errorf("entry %d is %v", n, c.Entry)
		}
		n++
	}
	return n, err
}

func TestEveryEntryOfManySectionsIsFound(t *testing.T) {
	const entries = 10_000
	data := build(t, entries)
	r, _ := openTable(data, len(data), 9<<10) // which holds two summaries
	if n, err := count(r.Cursor()); n != entries || err != nil {
		t.Fatalf("a walk has %d entries, %v", n, err)
	}
	if sections := len(r.sections.Load().all); sections < 4 {
		t.Fatalf("there are only %d sections", sections)
	}
	for n := range entries {
		want := nth(n)
		got, found, err := r.Get(&want.Key, Fingerprint(&want.Key))
		if !found || !bytes.Equal(got.Value, want.Value) {
			t.Fatalf("Get(%d) = %v, %t, %v", n, got, found, err)
		}
		if has, err := r.MayHaveKey(&want.Key); !has {
			t.Fatalf("MayHaveKey(%d) = false, %v", n, err)
		}
		c := r.Cursor()
		want.Subkey = append(want.Subkey, 0)
		found, err = c.Seek(&want.Key)
		if found != (n+1 < entries) || found && Compare(&c.Entry.Key, &nth(n+1).Key) != 0 {
			t.Fatalf("a seek to just after %d is at %v, %t, %v", n, c.Entry, found, err)
		}
	}
	r.Release()
	if cached := r.cache.Bytes(); cached != 0 {
		t.Errorf("%d bytes stay in the cache", cached)
	}
}

func TestAStreamReadsManyBlocksAtOnce(t *testing.T) {
	const entries = 10_000
	data := build(t, entries)
	r, source := openTable(data, len(data), 1<<20)
	if n, err := count(r.Stream()); n != entries || err != nil || source.reads > len(data)/blockSize/8 {
		t.Errorf("it has %d entries after %d reads, %v", n, source.reads, err)
	}
}

func TestASmallCacheKeepsFiltersBeforeIndexes(t *testing.T) {
	const entries = 10_000
	data := build(t, entries)
	r, source := openTable(data, len(data), 16<<10) // which is too small for all summaries
	for _, isWarm := range []bool{false, true} {
		source.reads = 0
		for n := range entries {
			if _, err := r.MayHaveKey(&nth(n * 7919 % entries).Key); err != nil {
				t.Fatal(err)
			}
		}
		if isWarm && (source.reads > 0 || r.cache.filters.bytes == 0) {
			t.Errorf("there were %d reads, with %d bytes of filters alone", source.reads, r.cache.filters.bytes)
		}
	}
}

func TestFewAbsentKeysCostARead(t *testing.T) {
	const entries = 10_000
	data := build(t, entries)
	r, source := openTable(data, len(data), 1<<20)
	for n := range entries {
		absent := Key{Hash: uint64(2*n + 1)}
		if _, found, err := r.Get(&absent, Fingerprint(&absent)); found || err != nil {
			t.Fatalf("Get(%v) = %t, %v", absent, found, err)
		}
	}
	if source.reads > entries/50 {
		t.Errorf("%d absent keys cost %d reads", entries, source.reads)
	}
}

func TestEveryChangedByteAndEveryCutIsDetected(t *testing.T) {
	data := build(t, 80) // two blocks
	for i := range data {
		changed := bytes.Clone(data)
		changed[i] ^= 1 << (i % 8)
		for damage, damaged := range map[string][]byte{"a change": changed, "a cut": data[:i]} {
			r, _ := openTable(damaged, len(data), 1<<20)
			for _, c := range []*Cursor{r.Cursor(), r.Stream()} {
				if _, err := count(c); !errors.Is(err, ErrDamaged) {
					t.Fatalf("%s at byte %d gives %v", damage, i, err)
				}
			}
		}
	}
}

func TestKeysOutOfOrderAreRefused(t *testing.T) {
	w := NewWriter(new(bytes.Buffer))
	if first, again := w.Add(nth(1)), w.Add(nth(1)); first != nil || again == nil {
		t.Errorf("adding a key twice gives %v and %v", first, again)
	}
}

package table

import "math/bits"

// With these, a filter lets through about one absent key in a hundred.
const (
	bitsPerKey = 10
	probes     = 6
)

// A filter is a Bloom filter of fingerprints.
type filter []byte

func filterSize(keys int) int { return keys*bitsPerKey/8 + 8 }

func newFilter(fingerprints []uint64) filter {
	f := make(filter, filterSize(len(fingerprints)))
	for _, fingerprint := range fingerprints {
		for probe := range uint64(probes) {
			bit := f.bit(fingerprint, probe)
			f[bit/8] |= 1 << (bit % 8)
		}
	}
	return f
}

func (f filter) mayHave(fingerprint uint64) bool {
	for probe := range uint64(probes) {
		bit := f.bit(fingerprint, probe)
		if f[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return true
}

func (f filter) bit(fingerprint, probe uint64) uint64 {
	bit, _ := bits.Mul64(fingerprint+probe*bits.RotateLeft64(fingerprint, 32), uint64(len(f))*8)
	return bit
}

package file

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/topology/state"
)

const (
	// A file is known by its text, which stays the same when it is renamed, copied or compressed: by its first
	// headBytes, and by the tailBytes before the place up to which it has been read.
	headBytes = 1 << 10
	tailBytes = 256

	// maxFiles positions fit in the 1 MiB that a topology's tables share. Half as many fit with their names.
	maxFiles      = 20_000
	maxNamedFiles = maxFiles / 2
	maxNameBytes  = 40

	positionVersion = 1
)

var (
	// storedPositions has an encoded position for each file, under a key that the file keeps for life.
	storedPositions = state.NewTable[[]byte]("file.positions")
	// storedNumbers has the few numbers that belong to a whole source.
	storedNumbers = state.NewTable[int64]("file.numbers")

	tailChecksum = crc32.MakeTable(crc32.Castagnoli)
)

// A position says which file has been read, and how far.
type position struct {
	head fingerprint
	mark
	// nameHash and version are the file's name and [foundFile.version] when the position was last seen to fit it.
	nameHash uint32
	version  uint64
	// isFinished says that nothing follows the mark in that version.
	isFinished bool
	// name is the end of the file's name, for messages. It may be "".
	name string
}

// A mark is a place between two lines. It counts text, after any unpacking and decoding.
type mark struct {
	offset, lines int64
	// tail is the checksum of the tailBytes before offset.
	tail uint32
}

// A fingerprint stands for the first bytes of a text.
type fingerprint struct {
	size int
	hash uint64
}

func fingerprintOf(head []byte) fingerprint { return fingerprint{len(head), xxh3.Hash(head)} }

func (f fingerprint) begins(text []byte) bool {
	return len(text) >= f.size && fingerprintOf(text[:f.size]) == f
}

func hashName(path string) uint32 { return uint32(xxh3.HashString(path)) }

// fixedPosition is the part of a stored position that has a fixed size.
type fixedPosition struct {
	// VersionAndFinished is twice positionVersion, plus 1 if the file is finished.
	VersionAndFinished uint8
	HeadSize           uint16
	HeadHash           uint64
	Tail, NameHash     uint32
	FileVersion        uint64
}

// encode packs the position by hand, since the names of its fields would take most of the table.
func (p position) encode() []byte {
	fixed := fixedPosition{2 * positionVersion, uint16(p.head.size), p.head.hash, p.tail, p.nameHash, p.version}
	if p.isFinished {
		fixed.VersionAndFinished++
	}
	data, _ := binary.Append(make([]byte, 0, 96), binary.BigEndian, fixed) // its size is fixed
	data = binary.AppendUvarint(data, uint64(p.offset))
	data = binary.AppendUvarint(data, uint64(p.lines))
	return append(data, p.name...)
}

var errBadPosition = errors.New("a file's stored position is damaged, or was written by a later Gale: use that, or start afresh")

func decodePosition(data []byte) (position, error) {
	var fixed fixedPosition
	n, err := binary.Decode(data, binary.BigEndian, &fixed)
	if err != nil || fixed.VersionAndFinished/2 != positionVersion {
		return position{}, errBadPosition
	}
	data = data[n:]
	var counts [2]uint64
	for i := range counts {
		counts[i], n = binary.Uvarint(data)
		if n <= 0 {
			return position{}, errBadPosition
		}
		data = data[n:]
	}
	return position{
		head:       fingerprint{int(fixed.HeadSize), fixed.HeadHash},
		mark:       mark{offset: int64(counts[0]), lines: int64(counts[1]), tail: fixed.Tail},
		nameHash:   fixed.NameHash,
		version:    fixed.FileVersion,
		isFinished: fixed.VersionAndFinished%2 == 1,
		name:       string(data),
	}, nil
}

package redis

import (
	"strconv"
	"strings"
)

// marksKey is the place of {KEY}:marks among a store's keys.
const marksKey = 3

// keysOf returns a store's keys, in the order that the scripts take them. Prefix goes before all but the first.
func keysOf(key, prefix string) []string {
	beside := prefix + "{" + key + "}:"
	return []string{key, beside + "txid", beside + "applied", beside + "marks", beside + "adders"}
}

// slotPrefix returns a hash tag that puts any key in the same slot of a cluster as key.
func slotPrefix(key string) string {
	_, afterBrace, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(afterBrace, "}"); closed && tag != "" {
		return "{" + tag + "}"
	}
	// All of key is hashed, but it cannot be a tag itself. Every slot has a number below 110,000.
	wanted := slotOf(key)
	for n := 0; ; n++ {
		if tag := strconv.Itoa(n); slotOf(tag) == wanted {
			return "{" + tag + "}"
		}
	}
}

// slotOf is the cluster's hash: CRC-16/XMODEM, modulo the number of slots. go-redis does not export its own.
func slotOf(text string) uint16 {
	const polynomial, slots = 0x1021, 16384
	var crc uint16
	for _, b := range []byte(text) {
		crc ^= uint16(b) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*polynomial
		}
	}
	return crc % slots
}

package redis

import (
	"strconv"
	"strings"
	"sync"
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
	if tag, hasTag := tagOf(key); hasTag {
		return "{" + tag + "}"
	}
	return "{" + slotTags()[slotOf(key)] + "}" // all of key is hashed, but it cannot be a tag itself
}

// tagOf returns the part of a key that a cluster hashes, and whether that is a tag and not the whole.
func tagOf(key string) (string, bool) {
	_, afterBrace, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(afterBrace, "}"); closed && tag != "" {
		return tag, true
	}
	return key, false
}

func slotOfKey(key string) uint16 {
	hashed, _ := tagOf(key)
	return slotOf(hashed)
}

const slots = 16384

// slotTags has the lowest number that hashes to each slot. All are below 110,000.
var slotTags = sync.OnceValue(func() []string {
	tags := make([]string, slots)
	for n, missing := 0, slots; missing > 0; n++ {
		tag := strconv.Itoa(n)
		if slot := slotOf(tag); tags[slot] == "" {
			tags[slot] = tag
			missing--
		}
	}
	return tags
})

// slotOf is the cluster's hash: CRC-16/XMODEM, modulo the number of slots. go-redis does not export its own.
func slotOf(text string) uint16 {
	const polynomial = 0x1021
	var crc uint16
	for _, b := range []byte(text) {
		crc ^= uint16(b) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*polynomial
		}
	}
	return crc % slots
}

package tally

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
)

// In a large run, message n also rewrites page n % Pages. All pages together are larger than the three workers' memory.
const (
	Pages     = 8191
	PageBytes = 32 << 10
	// WorkerMB is each worker's memory in such a run.
	WorkerMB = 64
)

// A Page is what a large run keeps of some messages. A lost or repeated one changes all of it. Its fields are in order
// of name, as a checkpoint shows them.
type Page struct {
	Count  int64
	Filler []byte
	Sum    int64
}

// Add counts a message.
func (p *Page) Add(number int64) {
	p.Count++
	p.Sum += number
	p.fill()
}

func (p *Page) fill() {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], uint64(p.Sum))
	p.Filler = make([]byte, PageBytes)
	_, _ = rand.NewChaCha8(seed).Read(p.Filler) // it never fails
}

// addPages adds those of the messages below position.
func (s State) addPages(position int64) {
	for index := range min(Pages, position) {
		var page Page
		for number := index; number < position; number += Pages {
			page.Count++
			page.Sum += number
		}
		page.fill()
		text, _ := json.Marshal(page) // it has only numbers and bytes
		s[fmt.Sprint("book/pages/", index)] = abridge(text)
	}
}

// abridge keeps a page's start, and a digest of the whole, so that the checker need not hold all the pages.
func abridge(text []byte) string {
	if len(text) < PageBytes {
		return string(text)
	}
	return fmt.Sprintf("%.40s… (SHA-256 %x)", text, sha256.Sum256(text))
}

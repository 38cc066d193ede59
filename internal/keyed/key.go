package keyed

import "unsafe"

// A Key is one of a task's keys.
//
// It is passed on several times for each tuple, so it has only four words: the compiler keeps no larger struct in registers.
type Key struct {
	Task *Task
	Hash uint64
	data *byte
	size int
}

// NewKey makes a key of bytes that [value.AppendKey] has written. They must not change while the key is in use.
func NewKey(task *Task, hash uint64, bytes []byte) Key {
	return Key{task, hash, unsafe.SliceData(bytes), len(bytes)}
}

// Bytes returns those of [NewKey].
func (k Key) Bytes() []byte { return unsafe.Slice(k.data, k.size) }

// WithBytes returns a key that has k's task and hash.
func (k Key) WithBytes(bytes []byte) Key { return NewKey(k.Task, k.Hash, bytes) }

// A HiddenKey is a [Key] whose fields users cannot reach. Nor can they use ==, which would compare addresses.
type HiddenKey struct {
	_   [0]func()
	key Key
}

// Hide wraps a key for users.
func Hide(key Key) HiddenKey { return HiddenKey{key: key} }

// Reveal reverses [Hide].
func Reveal(hidden HiddenKey) Key { return hidden.key }

// Package handshake opens every connection to a worker's port, by proving the topology's secret.
package handshake

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"time"

	"github.com/galestream/gale/internal/graph"
)

const (
	// version is that of the handshake and of every frame after it.
	version          = 1
	handshakeTimeout = 10 * time.Second
)

var magic = [4]byte{'G', 'A', 'L', 'E'}

// An Identity names a worker: the first of its tasks, and the generation in which its slot was given them.
type Identity struct {
	FirstTask  int64
	Generation int64
}

// Supervisor is the identity of a dialler that goes on in HTTP: see package inspect. Tasks count from 1.
var Supervisor Identity

// IdentityOf returns that of a worker with the given executors.
func IdentityOf(executors []graph.Range, generation int64) Identity {
	first := math.MaxInt
	for _, executor := range executors {
		first = min(first, executor.First)
	}
	return Identity{int64(first), generation}
}

// The handshake is three messages of fixed size, so that nothing of a stranger's is decoded or allocated for.
type (
	greeting struct {
		Magic   [4]byte
		Version uint32
		Nonce   [16]byte
	}
	claim struct {
		Greeting greeting
		From, To Identity
	}
	proof   [sha256.Size]byte
	request struct {
		Claim claim
		Proof proof
	}
	reply struct {
		Accepted bool
		Proof    proof
	}
)

var (
	errStranger = errors.New("the other end is not a worker of this topology")
	// ErrRefused means that the two workers know different assignments: one is behind, or has been replaced.
	ErrRefused = errors.New("the workers' assignments disagree")
)

func newGreeting() greeting {
	g := greeting{Magic: magic, Version: version}
	_, _ = rand.Read(g.Nonce[:]) // it never fails
	return g
}

func (g greeting) check() error {
	if g.Magic != magic {
		return errStranger
	}
	if g.Version != version {
		return fmt.Errorf("the other end speaks link version %d, and this worker %d", g.Version, version)
	}
	return nil
}

// prove binds both nonces and both identities to the secret. The role keeps one side's proof from serving the other.
func prove(secret []byte, role string, challenge greeting, c claim) proof {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(role))
	mac.Write(challenge.Nonce[:])
	_ = binary.Write(mac, binary.LittleEndian, c) // a hash takes any write
	return proof(mac.Sum(nil))
}

func (p proof) equals(other proof) bool { return hmac.Equal(p[:], other[:]) }

// Introduce is the dialler's half of the handshake.
func Introduce(ctx context.Context, conn net.Conn, secret []byte, from, to Identity) error {
	return bounded(ctx, conn, func() error {
		var challenge greeting
		if err := read(conn, &challenge); err != nil {
			return err
		}
		if err := challenge.check(); err != nil {
			return err
		}
		c := claim{newGreeting(), from, to}
		if err := write(conn, request{c, prove(secret, "dial", challenge, c)}); err != nil {
			return err
		}
		var answer reply
		switch err := read(conn, &answer); {
		case errors.Is(err, io.EOF):
			return errStranger
		case err != nil:
			return err
		case !answer.Proof.equals(prove(secret, "accept", challenge, c)):
			return errStranger
		case !answer.Accepted:
			return ErrRefused
		default:
			return nil
		}
	})
}

// Admit is the listener's half of the handshake. It calls accept once the dialler has proved itself, and before the
// dialler learns the answer.
func Admit(ctx context.Context, conn net.Conn, secret []byte, accept func(from, to Identity) bool) error {
	return bounded(ctx, conn, func() error {
		challenge := newGreeting()
		if err := write(conn, challenge); err != nil {
			return err
		}
		var asked request
		if err := read(conn, &asked); err != nil {
			return err
		}
		c := asked.Claim
		if err := c.Greeting.check(); err != nil {
			return err
		}
		if !asked.Proof.equals(prove(secret, "dial", challenge, c)) {
			return errStranger
		}
		accepted := accept(c.From, c.To)
		if err := write(conn, reply{accepted, prove(secret, "accept", challenge, c)}); err != nil || accepted {
			return err
		}
		return ErrRefused
	})
}

// bounded closes conn if the exchange outlasts ctx or the handshake's timeout.
func bounded(ctx context.Context, conn net.Conn, exchange func() error) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := exchange()
	if !keep() {
		return fmt.Errorf("handshake: %w", ctx.Err())
	}
	return err
}

func read(conn net.Conn, message any) error  { return binary.Read(conn, binary.LittleEndian, message) }
func write(conn net.Conn, message any) error { return binary.Write(conn, binary.LittleEndian, message) }

// Package handshake opens every connection to a worker's port, by proving the topology's secret.
//
// Two kinds of caller dial there. A supervisor may be of any release, and must reach the workers of every other, so its
// handshake never changes. A peer is the same program as the worker, so its handshake and its frames change freely.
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
	"slices"
	"time"

	"github.com/galestream/gale/internal/graph"
)

const (
	// supervisorVersion is that of a worker's greeting, and of a supervisor's answer to it.
	supervisorVersion = 1
	// peerVersion is that of a peer's answer, and of every frame after it.
	peerVersion = 2

	handshakeTimeout = 10 * time.Second
)

var magic = [4]byte{'G', 'A', 'L', 'E'}

// An Identity names a worker: the first of its tasks, and the generation in which its slot was given them.
type Identity struct {
	FirstTask  int64
	Generation int64
}

// A Caller is one that has dialled a worker's port, and has proved the secret.
type Caller struct {
	// To is the worker that it means to reach.
	To Identity
	// IsSupervisor says that it goes on in HTTP: see package nodeapi. Otherwise it is the peer From, in the given Run
	// of the topology's tasks.
	IsSupervisor bool
	From         Identity
	Run          int64
}

// Control stands in a [Caller] for the run of a coordinator's link, which serves every run. A tracked topology's run is 0.
const Control = -1

// IdentityOf returns that of a worker with the given executors.
func IdentityOf(executors []graph.Range, generation int64) Identity {
	first := math.MaxInt
	for _, executor := range executors {
		first = min(first, executor.First)
	}
	return Identity{int64(first), generation}
}

// The handshake's messages have fixed sizes, so that nothing of a stranger's is decoded or allocated for. The worker sends
// a greeting. The caller sends a claim, then its run as an int64 if it is a peer, and then a proof. The worker replies.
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
	proof [sha256.Size]byte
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

func newGreeting(version uint32) greeting {
	g := greeting{Magic: magic, Version: version}
	_, _ = rand.Read(g.Nonce[:]) // it never fails
	return g
}

func (g greeting) check(versions ...uint32) error {
	if g.Magic != magic {
		return errStranger
	}
	if !slices.Contains(versions, g.Version) {
		return fmt.Errorf("the other end speaks handshake version %d, which this one does not", g.Version)
	}
	return nil
}

// encodeClaim returns all that a caller sends before its proof.
func encodeClaim(c claim, run int64) []byte {
	encoded, _ := binary.Append(nil, binary.LittleEndian, c) // it has a fixed size
	if c.Greeting.Version == peerVersion {
		encoded = binary.LittleEndian.AppendUint64(encoded, uint64(run))
	}
	return encoded
}

// prove binds the worker's nonce and the caller's whole claim to the secret. The role keeps one side's proof from
// serving the other.
func prove(secret []byte, role string, challenge greeting, encodedClaim []byte) proof {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(role))
	mac.Write(challenge.Nonce[:])
	mac.Write(encodedClaim)
	return proof(mac.Sum(nil))
}

func (p proof) equals(other proof) bool { return hmac.Equal(p[:], other[:]) }

// Introduce is the caller's half of the handshake.
func Introduce(ctx context.Context, conn net.Conn, secret []byte, caller Caller) error {
	return bounded(ctx, conn, func() error {
		var challenge greeting
		if err := read(conn, &challenge); err != nil {
			return err
		}
		if err := challenge.check(supervisorVersion); err != nil {
			return err
		}
		own := newGreeting(peerVersion)
		if caller.IsSupervisor {
			own.Version = supervisorVersion
		}
		claimed := encodeClaim(claim{own, caller.From, caller.To}, caller.Run)
		proved := prove(secret, "dial", challenge, claimed)
		if _, err := conn.Write(slices.Concat(claimed, proved[:])); err != nil {
			return err
		}

		var answer reply
		switch err := read(conn, &answer); {
		case errors.Is(err, io.EOF):
			return errStranger
		case err != nil:
			return err
		case !answer.Proof.equals(prove(secret, "accept", challenge, claimed)):
			return errStranger
		case !answer.Accepted:
			return ErrRefused
		default:
			return nil
		}
	})
}

// Admit is the worker's half of the handshake. It calls accept once the caller has proved itself, and before the caller
// learns the answer.
func Admit(ctx context.Context, conn net.Conn, secret []byte, accept func(Caller) bool) error {
	return bounded(ctx, conn, func() error {
		challenge := newGreeting(supervisorVersion)
		if err := write(conn, challenge); err != nil {
			return err
		}
		c, caller, err := readClaim(conn)
		if err != nil {
			return err
		}
		var proved proof
		if err := read(conn, &proved); err != nil {
			return err
		}
		claimed := encodeClaim(c, caller.Run)
		if !proved.equals(prove(secret, "dial", challenge, claimed)) {
			return errStranger
		}
		accepted := accept(caller)
		if err := write(conn, reply{accepted, prove(secret, "accept", challenge, claimed)}); err != nil || accepted {
			return err
		}
		return ErrRefused
	})
}

func readClaim(conn net.Conn) (c claim, caller Caller, err error) {
	if err := read(conn, &c); err != nil {
		return c, caller, err
	}
	if err := c.Greeting.check(supervisorVersion, peerVersion); err != nil {
		return c, caller, err
	}
	caller = Caller{To: c.To, From: c.From, IsSupervisor: c.Greeting.Version == supervisorVersion}
	if !caller.IsSupervisor {
		err = read(conn, &caller.Run)
	}
	return c, caller, err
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

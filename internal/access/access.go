// Package access says who a caller is, and what it may do.
package access

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
)

// A Role is the organizational unit of a certificate, or the last field of a login.
type Role string

// A Node may do all that an Admin may, and its certificate also serves.
const (
	ReadOnly Role = "read-only"
	Admin    Role = "admin"
	Node     Role = "node"
)

// A Caller is whoever makes a call. The zero Caller is a stranger.
type Caller struct {
	Name string
	Role Role
	// Remedy tells a read-only caller how to become an admin, where that takes no certificate.
	Remedy string
}

// CallerOf reads a connection's verified certificate.
func CallerOf(state *tls.ConnectionState) Caller {
	if len(state.VerifiedChains) == 0 {
		return Caller{}
	}
	subject := state.VerifiedChains[0][0].Subject
	caller := Caller{Name: subject.CommonName}
	for _, role := range []Role{Node, Admin, ReadOnly} { // the least wins
		if slices.Contains(subject.OrganizationalUnit, string(role)) {
			caller.Role = role
		}
	}
	return caller
}

// A Rule says who may make a call. The zero Rule allows nobody.
type Rule int

// The rules. Anyone is only for what gives nothing away.
const (
	Anyone Rule = iota + 1
	Readers
	Admins
)

// Check returns why c may not do what the rule guards, or nil.
func (c Caller) Check(rule Rule, what string) error {
	isAdmin := c.Role == Admin || c.Role == Node
	switch {
	case rule == Anyone, rule == Readers && (isAdmin || c.Role == ReadOnly), rule == Admins && isAdmin:
		return nil
	case rule != Readers && rule != Admins:
		return fmt.Errorf("%s has no access rule, so nobody may use it", what)
	case c.Role == ReadOnly && c.Remedy != "":
		return fmt.Errorf("%q is read-only, and %s needs an admin: %s", c.Name, what, c.Remedy)
	case c.Role == ReadOnly:
		return fmt.Errorf("%q is read-only, and %s needs an admin", c.Name, what)
	}
	return fmt.Errorf("%s needs a login, or a certificate with a role, such as `storm certs client` makes", what)
}

type callerKey struct{}

// With returns a context in which [From] finds c.
func With(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// From returns the caller whose call ctx belongs to.
func From(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}

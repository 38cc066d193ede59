package devserver

import (
	"crypto/sha1" //nolint:gosec // The protocol's digest scheme is defined with SHA-1.
	"encoding/base64"
	"slices"
	"strings"
)

type permission int32

const (
	mayRead permission = 1 << iota
	mayWrite
	mayCreate
	mayDelete
	mayAdminister
	mayDoAll permission = 1<<iota - 1
)

type identity struct{ scheme, id string }

var anyone = identity{"world", "anyone"}

// A grant is one entry of an ACL.
type grant struct {
	permissions permission
	identity
}

// identities are those that a connection has proved.
type identities []identity

// with adds the identity that "user:password" proves. A wrong password is simply somebody else.
func (ids identities) with(credentials []byte) identities {
	user, _, _ := strings.Cut(string(credentials), ":")
	digest := sha1.Sum(credentials) //nolint:gosec // See the import.
	proved := identity{"digest", user + ":" + base64.StdEncoding.EncodeToString(digest[:])}
	if slices.Contains(ids, proved) {
		return ids
	}
	return append(ids, proved)
}

// may reports whether acl gives ids any of the wanted permissions.
func (ids identities) may(wanted permission, acl []grant) bool {
	return slices.ContainsFunc(acl, func(g grant) bool {
		return g.permissions&wanted != 0 && (g.identity == anyone || slices.Contains(ids, g.identity))
	})
}

// resolve checks an ACL that is to be stored, and replaces the scheme "auth" with ids.
func (ids identities) resolve(acl []grant) (stored []grant, valid bool) {
	for _, g := range acl {
		switch {
		case g.identity == anyone, g.scheme == "digest" && strings.Count(g.id, ":") == 1:
			stored = append(stored, g)
		case g.scheme == "auth" && len(ids) > 0:
			for _, id := range ids {
				stored = append(stored, grant{g.permissions, id})
			}
		default:
			return nil, false
		}
	}
	return stored, len(stored) > 0
}

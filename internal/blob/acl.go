package blob

import (
	"fmt"
	"slices"
	"strings"
)

// Limits on an access list, which is stored in ZooKeeper.
const (
	maxRules     = 32
	maxUserBytes = 128
)

// accessLetters are those of the bits of [Rule.Access], from the lowest.
const accessLetters = "rwa"

const allAccess = 1<<len(accessLetters) - 1

// A Rule is an entry of a blob's access list. Gale stores these for Storm's tools, and decides by the caller's role.
type Rule struct {
	// Everyone makes it a rule for all users. Otherwise it is for User.
	Everyone bool   `json:"everyone,omitempty"`
	User     string `json:"user,omitempty"`
	// Access adds up read (1), write (2) and admin (4).
	Access int `json:"access"`
}

// String gives Storm's form, such as u:bob:rw-.
func (r Rule) String() string {
	letters := []byte(accessLetters)
	for bit := range letters {
		if r.Access&(1<<bit) == 0 {
			letters[bit] = '-'
		}
	}
	if r.Everyone {
		return "o::" + string(letters)
	}
	return "u:" + r.User + ":" + string(letters)
}

// ParseACL reads a list, with commas, of TYPE:NAME:BITS, NAME:BITS or BITS.
func ParseACL(text string) ([]Rule, error) {
	var rules []Rule
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		rule, isValid := parseRule(entry)
		if !isValid {
			return nil, fmt.Errorf("%q is not an access rule: write one such as u:bob:rw or o::r, with the letters r, w and a", entry)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func parseRule(entry string) (rule Rule, isValid bool) {
	parts := strings.Split(entry, ":")
	switch kind := strings.ToLower(parts[0]); {
	case len(parts) == 1, len(parts) == 3 && (kind == "o" || kind == "other"):
		rule.Everyone = true
	case len(parts) == 2, len(parts) == 3 && (kind == "u" || kind == "user"):
		rule.User = parts[len(parts)-2]
	default:
		return rule, false
	}
	for _, letter := range strings.ReplaceAll(parts[len(parts)-1], "-", "") {
		bit := strings.IndexRune(accessLetters, letter)
		if bit < 0 {
			return rule, false
		}
		rule.Access |= 1 << bit
	}
	return rule, true
}

// NormalizeACL returns the list that is stored when caller sets rules. As in Storm, a rule without a user is the
// caller's, and the caller keeps all access. A caller without a name is everyone.
func NormalizeACL(rules []Rule, caller string) ([]Rule, error) {
	if len(rules) > maxRules {
		return nil, fmt.Errorf("the access list has %d rules, and the limit is %d", len(rules), maxRules)
	}
	var normal []Rule
	for _, rule := range rules {
		switch {
		case rule.Access&^allAccess != 0 || len(rule.User) > maxUserBytes:
			return nil, fmt.Errorf("an access rule needs an access from 0 to %d, and a name of at most %d bytes", allAccess, maxUserBytes)
		case rule.Everyone && rule.Access != 0:
			normal = append(normal, Rule{Everyone: true, Access: rule.Access})
		case rule.Everyone || rule.User == "":
			// It grants nothing, or it is the caller's, which is added below.
		case slices.ContainsFunc(normal, func(earlier Rule) bool { return earlier.User == rule.User }):
			return nil, fmt.Errorf("the access list names %q twice: give each user one rule", rule.User)
		case rule.User == caller:
			normal = append(normal, Rule{User: caller, Access: allAccess})
		default:
			normal = append(normal, rule)
		}
	}
	own := Rule{Everyone: caller == "", User: caller, Access: allAccess}
	if !slices.Contains(normal, own) {
		normal = append(normal, own)
	}
	return normal, nil
}

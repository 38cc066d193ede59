// Package secret keeps passwords out of what Gale shows and logs.
package secret

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// Mask stands for a secret.
const Mask = "*****"

var (
	secretName = regexp.MustCompile(`(?i)pass(word|wd|phrase)|(^|[._-])(pass|pwd)$|secret|credential|auth[._-]payload|jaas|authorization$|` +
		`(access|auth|api|bearer|refresh|session)[._-]?token|[._-]token$|` +
		`(api|access|private)[._-]?key|(account|aes|auth|cipher|crypto|[de][en]cryption|hmac|jwt|licen[cs]e|master|shared|signing|ssh)[._-]?keys?$`)
	// secretSetting has names that in a tuple are ordinary, such as a word or a page's cursor.
	secretSetting = regexp.MustCompile(`(?i:token|cookie|webhook([._-]?url)?)$|[a-z](Pass|Pwd)$`)
	// doubtfulSetting has names that are worth masking, but not withholding.
	doubtfulSetting = regexp.MustCompile(`(?i)token|payload`)
)

// Masked returns a copy of a configuration without its secrets: the values under names such as password or token, at
// any depth, and those inside URLs, connection strings and headers.
func Masked(conf map[string]any) map[string]any {
	masked, _ := masker{isSetting: true}.walk(plain(conf), false).(map[string]any)
	return masked
}

// MaskedJSON is [Masked] for a JSON text.
func MaskedJSON(text json.RawMessage) json.RawMessage {
	if len(text) == 0 {
		return text
	}
	masked, _ := json.Marshal(masker{isSetting: true}.walk(plain(text), false))
	return masked
}

// MaskedValue is [MaskedJSON] for the value of a tuple's field.
func MaskedValue(name string, text json.RawMessage) json.RawMessage {
	var masked bytes.Buffer
	encoder := json.NewEncoder(&masked)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(masker{}.walk(plain(text), secretName.MatchString(name)))
	return bytes.TrimSpace(masked.Bytes())
}

// plain returns v in JSON's own types. Whatever is given to it has been through JSON or YAML before.
func plain(v any) (decoded any) {
	text, _ := json.Marshal(v)
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&decoded)
	return decoded
}

type masker struct{ isSetting, remembers bool }

func (m masker) found(text string) {
	if m.remembers {
		Remember(text)
	}
}

func isDoubtful(name string) bool {
	return secretSetting.MatchString(name) || doubtfulSetting.MatchString(name)
}

func (m masker) walk(v any, isSecret bool) any {
	switch v := v.(type) {
	case map[string]any:
		for name, entry := range v {
			v[name] = m.walk(entry, isSecret || secretName.MatchString(name) || m.isSetting && isDoubtful(name))
		}
	case []any:
		for i := range v {
			v[i] = m.walk(v[i], isSecret)
		}
	case json.Number:
		if isSecret {
			return Mask
		}
	case string:
		if isSecret && v != "" {
			m.found(v)
			return Mask
		}
		return maskInside(Scrub(v), m.found)
	}
	return v
}

const (
	// shortest keeps a password such as "a" from garbling every line.
	shortest      = 6
	maxRemembered = 1024
)

var (
	mu         sync.Mutex
	remembered = map[string]bool{}
	expected   = map[string]func() (string, error){}
	scrubber   atomic.Pointer[strings.Replacer]
)

// Remember makes [Scrub] hide text, in this process.
func Remember(text string) {
	mu.Lock()
	defer mu.Unlock()
	if len(text) < shortest || remembered[text] || len(remembered) >= maxRemembered {
		return
	}
	quoted := strconv.Quote(text)
	remembered[text], remembered[quoted[1:len(quoted)-1]] = true, true
	var pairs []string
	for _, known := range slices.SortedFunc(maps.Keys(remembered), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, known, Mask)
	}
	scrubber.Store(strings.NewReplacer(pairs...))
}

// RememberIn remembers all that [Masked] would hide in a configuration or a JSON text.
func RememberIn(v any) { masker{isSetting: true, remembers: true}.walk(plain(v), false) }

// Scrub returns text with every remembered secret masked.
func Scrub(text string) string {
	if replacer := scrubber.Load(); replacer != nil {
		return replacer.Replace(text)
	}
	return text
}

// Expect notes how the secret behind a reference is read.
func Expect(reference string, read func() (string, error)) {
	mu.Lock()
	defer mu.Unlock()
	if len(expected) < maxRemembered {
		expected[reference] = read
	}
}

// RememberExpected reads those secrets, since a worker that never asks for one may still be sent it in a tuple.
func RememberExpected() {
	mu.Lock()
	readers := slices.Collect(maps.Values(expected))
	mu.Unlock()
	for _, read := range readers {
		text, _ := read() // whoever needs it reports that
		Remember(text)
	}
}

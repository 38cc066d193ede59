package graph

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/galestream/gale/internal/config"
)

// An Origin says what sort of topology wrote a checkpoint, so that nimbus can judge whether another may resume it.
type Origin struct {
	// Parameters is a digest of the definition's name and its parameters, which may hold secrets.
	Parameters string `json:"parameters"`
	// KeyFields has [Component.KeyFields] for each bolt with keyed state.
	KeyFields map[string]int `json:"key_fields,omitempty"`
	// KeyTypes has [config.KeyType] for those of them that are a typed stream's operators.
	KeyTypes map[string]string `json:"key_types,omitempty"`
}

// CheckKeyType refuses a bolt whose stored keys it could no longer find, since the next topology gives them another type.
func (o *Origin) CheckKeyType(bolt, next string) error {
	was := o.KeyTypes[bolt]
	if was == "" || next == "" || was == next {
		return nil
	}
	return fmt.Errorf("the state of %q has keys of type %s, and its KeyBy now gives %s: key as before, or give the operator a new id and add --drop-state",
		bolt, was, next)
}

// Origin describes a valid topology. It is nil for a tracked one.
func (t *Topology) Origin() *Origin {
	if !t.Checkpointed() {
		return nil
	}
	digest := sha256.Sum256(append([]byte(t.Definition+"\x00"), canonical(t.Parameters)...))
	origin := &Origin{Parameters: hex.EncodeToString(digest[:])}
	for _, c := range t.Components {
		// A sink's own states are kept by writer and not by key, so it may be grouped anew.
		c.States = WithoutSinkStates(c.States)
		if !c.HasKeyedState() {
			continue
		}
		if origin.KeyFields == nil {
			origin.KeyFields = map[string]int{}
		}
		origin.KeyFields[c.ID] = c.KeyFields()
		keyType := config.KeyType.Get(c.Config)
		if keyType == "" {
			continue
		}
		if origin.KeyTypes == nil {
			origin.KeyTypes = map[string]string{}
		}
		origin.KeyTypes[c.ID] = keyType
	}
	return origin
}

// canonical gives JSON texts that differ only in spacing and in the order of fields the same bytes.
func canonical(text json.RawMessage) []byte {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var parsed any
	if decoder.Decode(&parsed) != nil {
		return text
	}
	sorted, _ := json.Marshal(parsed) // it has just been decoded
	return sorted
}

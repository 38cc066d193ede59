package blob

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxMapped is how many blobs one topology may use.
const maxMapped = 64

// A Mapping is an entry of topology.blobstore.map: one blob, as a topology uses it.
type Mapping struct {
	Key string `json:"-"`
	// LocalName is that of the link in a worker's working folder.
	LocalName     string `json:"localname"`
	Uncompress    bool   `json:"uncompress"`
	WorkerRestart bool   `json:"workerRestart"`
}

// Unpacks reports whether the link leads to a folder. As in Storm, a key without an archive's ending stays one file.
func (m Mapping) Unpacks() bool { return m.Uncompress && archiveEnding.MatchString(m.Key) }

// takenName matches what a supervisor itself keeps in a topology's folder and in a worker's.
var takenName = regexp.MustCompile(`(?i)^(resources|stormjar\.jar|stormcode\.ser|stormconf\.ser|gale-worker|alive|pid|tmp|\d+\.\d+-.+\.json)$`)

// ParseMap reads the value of topology.blobstore.map, in order of key. An error completes the phrase "must be".
func ParseMap(value any) ([]Mapping, error) {
	byKey, err := decodeMap(value)
	if err != nil {
		return nil, fmt.Errorf(`a map from keys to the options localname, uncompress and workerRestart, `+
			`such as {"geo.tgz": {"localname": "geo", "uncompress": true}} (%w)`, err)
	}
	if len(byKey) > maxMapped {
		return nil, fmt.Errorf("a map of at most %d blobs", maxMapped)
	}
	var mappings []Mapping
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		m := byKey[key]
		m.Key = key
		m.LocalName = path.Clean(cmp.Or(m.LocalName, key))
		problem := cmp.Or(CheckKey(key), checkLocalName(m.LocalName, mappings))
		if problem != nil {
			return nil, fmt.Errorf("a map with usable names: %w", problem)
		}
		mappings = append(mappings, m)
	}
	return mappings, nil
}

func decodeMap(value any) (byKey map[string]Mapping, _ error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&byKey)
	if misfit, isMisfit := errors.AsType[*json.UnmarshalTypeError](err); isMisfit {
		return nil, fmt.Errorf("%s cannot be a JSON %s", cmp.Or(misfit.Field, "it"), misfit.Value)
	}
	return byKey, err
}

func checkLocalName(name string, earlier []Mapping) error {
	switch {
	case strings.ContainsAny(name, "/\x00") || strings.HasPrefix(name, ".") || len(name) > MaxNameBytes:
		return fmt.Errorf("%.300q cannot be a localname: give one of at most %d bytes, with no slash and no dot at its start", name, MaxNameBytes)
	case takenName.MatchString(name):
		return fmt.Errorf("a worker's folder already has %q: give the blob another localname", name)
	case slices.ContainsFunc(earlier, func(m Mapping) bool { return strings.EqualFold(m.LocalName, name) }):
		return fmt.Errorf("two blobs are called %q: give one of them another localname", name)
	}
	return nil
}

// Keys lists the keys of mappings, or returns nil if there are none.
func Keys(mappings []Mapping) (keys []string) {
	for _, m := range mappings {
		keys = append(keys, m.Key)
	}
	return keys
}

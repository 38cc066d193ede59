package config

import (
	"encoding/json"
	"fmt"

	"github.com/galestream/gale/internal/gzipped"
)

// maxStoredBytes bounds a stored configuration, uncompressed.
const maxStoredBytes = 64 << 20

// EncodeStored gives c as stormconf.ser holds it: a gzipped JSON object. Every bundle ever built reads this form.
func EncodeStored(c Config) ([]byte, error) {
	plain, err := json.Marshal(Merge(c))
	if err != nil {
		return nil, fmt.Errorf("the configuration cannot be stored as JSON: %w", err)
	}
	if len(plain) > maxStoredBytes {
		return nil, fmt.Errorf("the configuration takes %d bytes, and the limit is %d", len(plain), maxStoredBytes)
	}
	return gzipped.Pack(plain), nil
}

// DecodeStored reverses [EncodeStored]. Numbers come back as [json.Number].
func DecodeStored(stored []byte) (Config, error) {
	const damaged = "the stored configuration is damaged: %w"
	plain, err := gzipped.Unpack(stored, maxStoredBytes)
	if err != nil {
		return nil, fmt.Errorf(damaged, err)
	}
	var c Config
	if err := json.Unmarshal(plain, &c); err != nil {
		return nil, fmt.Errorf(damaged, err)
	}
	return c, nil
}

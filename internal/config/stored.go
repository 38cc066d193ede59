package config

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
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
	var stored bytes.Buffer
	zipper := gzip.NewWriter(&stored)
	if _, err := zipper.Write(plain); err != nil {
		return nil, err
	}
	if err := zipper.Close(); err != nil {
		return nil, err
	}
	return stored.Bytes(), nil
}

// DecodeStored reverses [EncodeStored]. Numbers come back as [json.Number].
func DecodeStored(stored []byte) (Config, error) {
	const damaged = "the stored configuration is damaged: %w"
	unzipper, err := gzip.NewReader(bytes.NewReader(stored))
	if err != nil {
		return nil, fmt.Errorf(damaged, err)
	}
	plain, err := io.ReadAll(io.LimitReader(unzipper, maxStoredBytes+1))
	if err != nil {
		return nil, fmt.Errorf(damaged, err)
	}
	if len(plain) > maxStoredBytes {
		return nil, fmt.Errorf("the stored configuration is over the limit of %d bytes", maxStoredBytes)
	}
	var c Config
	if err := json.Unmarshal(plain, &c); err != nil {
		return nil, fmt.Errorf(damaged, err)
	}
	return c, nil
}

package value

// FromKey returns values whose keys are those that [AppendKey] wrote. A time is in UTC, and a zero float is +0.
func FromKey(key []byte) Value { return appendFromKey(nil, key) }

func appendFromKey(dst []byte, key Value) []byte {
	for ; len(key) > 0; key = key.Next() {
		start, kind := len(dst), key.Kind()
		dst = appendHeader(dst, kind, 0)
		switch payload := key.Payload(); {
		case kind == List || kind == Map:
			dst = appendFromKey(dst, payload)
		case kind == Time:
			dst = append(append(dst, payload...), 0, 0, 0, 0)
		case kind == Float && len(payload) == 0:
			dst = append(dst, make([]byte, 8)...)
		default:
			dst = append(dst, payload...)
		}
		appendHeader(dst[:start], kind, len(dst)-start-headerSize)
	}
	return dst
}

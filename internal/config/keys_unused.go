package config

import (
	"errors"
	"math"
	"strings"
)

// Keys of the parts of Storm that Gale lacks. Scripts ask localconfvalue for them, so they are checked like any other.
var (
	_ = optionalKey("supervisor.thrift.port", 0, portOrOff)

	_ = optionalKey("topology.multilang.serializer", "", jsonSerializer)
)

var portOrOff = integer(-1, math.MaxUint16)

// jsonSerializer refuses any other, since a child that speaks it would never be understood.
func jsonSerializer(value any) (string, error) {
	class, err := text(value)
	if err != nil || !strings.HasSuffix(class, ".storm.multilang.JsonSerializer") {
		return "", errors.New("org.apache.storm.multilang.JsonSerializer: Gale speaks multilang only as JSON")
	}
	return class, nil
}

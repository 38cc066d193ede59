package redis

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Commands collects what a [Sink] does for one row. Its methods are the Redis commands of the same names.
//
// A value may be a string, a []byte, a number, a bool (1 or 0) or an [encoding.TextMarshaler] such as a time. Any other is
// stored as JSON. One that cannot be stored refuses the row.
type Commands struct {
	list []command
	err  error
}

type command struct {
	name, key string
	args      []string
}

// Set sets a key, whatever it held, and ends its expiry.
func (c *Commands) Set(key string, value any) { c.add("SET", key, c.text(value)) }

// Del deletes a key.
func (c *Commands) Del(key string) { c.add("DEL", key) }

// Expire has a key deleted after ttl, which counts from when the batch is written.
func (c *Commands) Expire(key string, ttl time.Duration) {
	if ttl < time.Millisecond {
		c.fail(fmt.Errorf("the key %.80q would expire at once, after %v: use Del for that", key, ttl))
	}
	c.add("PEXPIRE", key, c.text(ttl.Milliseconds()))
}

// IncrBy adds to a key's integer.
func (c *Commands) IncrBy(key string, amount int64) { c.add("INCRBY", key, c.text(amount)) }

// IncrByFloat adds to a key's number.
func (c *Commands) IncrByFloat(key string, amount float64) {
	c.add("INCRBYFLOAT", key, c.finite(amount))
}

// HSet sets a field of a hash.
func (c *Commands) HSet(key, field string, value any) { c.add("HSET", key, field, c.text(value)) }

// HSetStruct sets a field of a hash for each exported field of a struct, under the name in its tag `redis:"name"`, or else
// its own. The tag `redis:"-"` leaves a field out, and a nil pointer deletes it.
func (c *Commands) HSetStruct(key string, record any) {
	pairs, missing := c.fields(record)
	if len(pairs) > 0 {
		c.add("HSET", key, pairs...)
	}
	for _, field := range missing {
		c.HDel(key, field)
	}
}

// HDel deletes a field of a hash.
func (c *Commands) HDel(key, field string) { c.add("HDEL", key, field) }

// HIncrBy adds to the integer in a field of a hash.
func (c *Commands) HIncrBy(key, field string, amount int64) {
	c.add("HINCRBY", key, field, c.text(amount))
}

// HIncrByFloat adds to the number in a field of a hash.
func (c *Commands) HIncrByFloat(key, field string, amount float64) {
	c.add("HINCRBYFLOAT", key, field, c.finite(amount))
}

// SAdd adds a member to a set.
func (c *Commands) SAdd(key string, member any) { c.add("SADD", key, c.text(member)) }

// SRem removes a member from a set.
func (c *Commands) SRem(key string, member any) { c.add("SREM", key, c.text(member)) }

// ZAdd sets the score of a member of a sorted set.
func (c *Commands) ZAdd(key string, score float64, member any) {
	c.add("ZADD", key, c.finite(score), c.text(member))
}

// ZIncrBy adds to the score of a member of a sorted set.
func (c *Commands) ZIncrBy(key string, amount float64, member any) {
	c.add("ZINCRBY", key, c.finite(amount), c.text(member))
}

// ZRem removes a member from a sorted set.
func (c *Commands) ZRem(key string, member any) { c.add("ZREM", key, c.text(member)) }

// RPush adds a value to the end of a list.
func (c *Commands) RPush(key string, value any) { c.add("RPUSH", key, c.text(value)) }

// XAdd adds a struct to a stream, with fields as for [Commands.HSetStruct]. If maxLen is positive, the stream's oldest
// entries are dropped to keep it at about that length.
func (c *Commands) XAdd(key string, maxLen int64, record any) {
	pairs, _ := c.fields(record)
	if len(pairs) == 0 {
		c.fail(fmt.Errorf("an entry of the stream %.80q needs a field that is not nil", key))
	}
	args := []string{"*"}
	if maxLen > 0 {
		args = []string{"MAXLEN", "~", c.text(maxLen), "*"}
	}
	c.add("XADD", key, append(args, pairs...)...)
}

func (c *Commands) add(name, key string, args ...string) {
	if strings.HasPrefix(key, markerPrefix) {
		c.fail(fmt.Errorf("the key %.80q is among the sink's own, which start with %s", key, markerPrefix))
	}
	c.list = append(c.list, command{name, key, args})
}

func (c *Commands) fail(err error) { c.err = cmp.Or(c.err, err) }

func (c *Commands) finite(number float64) string {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		c.fail(fmt.Errorf("%v is no score or amount", number))
	}
	return strconv.FormatFloat(number, 'g', -1, 64)
}

func (c *Commands) text(value any) string {
	v := reflect.Indirect(reflect.ValueOf(value))
	if !v.IsValid() {
		c.fail(fmt.Errorf("a value is a nil %T", value))
		return ""
	}
	if marshaler, isText := value.(encoding.TextMarshaler); isText {
		text, err := marshaler.MarshalText()
		c.fail(err)
		return string(text)
	}
	switch {
	case v.Kind() == reflect.String:
		return v.String()
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return string(v.Bytes())
	case v.Kind() == reflect.Bool && v.Bool():
		return "1"
	case v.Kind() == reflect.Bool:
		return "0"
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits())
	}
	text, err := json.Marshal(value)
	c.fail(err)
	return string(text)
}

// fields returns a struct's names and values in turn, and the names of its nil pointers.
func (c *Commands) fields(record any) (pairs, missing []string) {
	v := reflect.Indirect(reflect.ValueOf(record))
	if v.Kind() != reflect.Struct {
		c.fail(fmt.Errorf("the fields must be given as a struct, and not as %T", record))
		return nil, nil
	}
	for _, field := range hashFields(v.Type()) {
		value, err := v.FieldByIndexErr(field.Index)
		if err != nil || value.Kind() == reflect.Pointer && value.IsNil() {
			missing = append(missing, field.Name)
		} else {
			pairs = append(pairs, field.Name, c.text(value.Interface()))
		}
	}
	if len(pairs)+len(missing) == 0 {
		c.fail(fmt.Errorf("%T has no exported field", record))
	}
	return pairs, missing
}

// hashFields returns the fields that are stored, with those of embedded structs, under their names in Redis.
func hashFields(t reflect.Type) (fields []reflect.StructField) {
	var skipped []int
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("redis"), ",")
		if len(skipped) > 0 && len(field.Index) > len(skipped) && slices.Equal(field.Index[:len(skipped)], skipped) {
			continue // it follows the embedded struct that was left out, and belongs to it
		}
		if name == "-" {
			skipped = field.Index
			continue
		}
		inner := field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		isFlattened := field.Anonymous && inner.Kind() == reflect.Struct && inner != reflect.TypeFor[time.Time]()
		if field.IsExported() && !isFlattened {
			field.Name = cmp.Or(name, field.Name)
			fields = append(fields, field)
		}
	}
	return fields
}

package schema

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/galestream/gale/internal/cbortype"
	"github.com/galestream/gale/internal/graph"
)

// ValueJSON turns the value of one stored entry of a state into JSON, for tools. That is a value, one item of a list, one value
// of a map or a table, or a timer's time.
//
// Bytes, and types that encode themselves, are base64. A string that is not UTF-8 is {"base64": …}. NaN and the infinities are
// strings. A map whose keys are neither strings nor integers is an array of [key, value] pairs.
func ValueJSON(s graph.State, value []byte) (json.RawMessage, error) {
	if s.Kind == graph.ClockTimerState || s.Kind == graph.EventTimerState {
		return toJSON(&description{Kind: kindTime}, value)
	}
	d, err := parse(s.Schema)
	if err != nil {
		return nil, err
	}
	if s.Kind == graph.MapState && d.Kind == kindMap {
		d = d.Elem
	}
	return toJSON(d, value)
}

// SubkeyJSON turns the subkey of one stored entry of a map state into JSON: that is the map's key.
func SubkeyJSON(s graph.State, subkey []byte) (json.RawMessage, error) {
	d, err := parse(s.Schema)
	if err != nil {
		return nil, err
	}
	if s.Kind != graph.MapState || d.Kind != kindMap {
		return nil, fmt.Errorf("state %q is not a map", s.Name)
	}
	asValue, err := formOf(d.Key).toCBOR(subkey)
	if err != nil {
		return nil, err
	}
	return toJSON(d.Key, asValue)
}

func toJSON(d *description, data []byte) (json.RawMessage, error) {
	p := printer{reader: reader{data: data}}
	p.print(d)
	if err := p.end(); err != nil {
		return nil, err
	}
	return p.out, nil
}

type printer struct {
	reader
	out []byte
	// enclosing are the descriptions around the one that is being printed, the outermost first.
	enclosing []*description
}

// maxPrintedDepth is what encoding/json accepts.
const maxPrintedDepth = 5000

func (p *printer) print(d *description) {
	outer := p.enclosing
	if d.Kind == kindRecursive {
		place := len(outer) - d.Up
		if place < 0 {
			p.fail(fmt.Errorf("the description of its type refers %d levels out of %d", d.Up, len(outer)))
			return
		}
		d, p.enclosing = outer[place], outer[:place:place]
	}
	p.depth++
	if p.depth > maxPrintedDepth {
		p.fail(fmt.Errorf("the value is nested more than %d deep, which is too much for JSON", maxPrintedDepth))
	}
	if p.err == nil {
		p.enclosing = append(p.enclosing, d)
		p.printKind(d)
	}
	p.depth--
	p.enclosing = outer
}

func (p *printer) printKind(d *description) {
	if p.skip(cborNull) || p.skip(cborUndefined) {
		p.add(nil)
		return
	}
	switch d.Kind {
	case kindPointer:
		p.print(d.Elem)
	case kindSlice, kindArray:
		p.sequence('[', ']', p.count(cbortype.Array), func() { p.print(d.Elem) })
	case kindMap:
		p.printMap(d)
	case kindStruct:
		p.sequence('{', '}', p.count(cbortype.Map), func() { p.printField(d) })
	case "complex64", "complex128":
		p.sequence('[', ']', p.count(cbortype.Array), p.printFloat)
	case "float32", "float64":
		p.printFloat()
	case "bool":
		p.add(p.bool())
	case kindString:
		p.printString()
	case kindBytes, kindBinary, kindGob:
		p.add(p.bytes())
	case kindTime:
		p.add(p.time().Format(time.RFC3339Nano))
	case kindBigInt:
		p.add(p.bigInt())
	default:
		p.printInteger(d)
	}
}

func (p *printer) add(v any) {
	encoded, err := json.Marshal(v)
	if err != nil {
		p.fail(err)
	}
	p.out = append(p.out, encoded...)
}

func (p *printer) sequence(opening, closing byte, n int, item func()) {
	p.out = append(p.out, opening)
	for i := 0; i < n && p.err == nil; i++ {
		if i > 0 {
			p.out = append(p.out, ',')
		}
		item()
	}
	p.out = append(p.out, closing)
}

func (p *printer) printField(d *description) {
	name := string(p.bytes())
	if d.Fields[name] == nil {
		p.fail(fmt.Errorf("the description of its type lacks the stored field %.100q", name))
		return
	}
	p.add(name)
	p.out = append(p.out, ':')
	p.print(d.Fields[name])
}

func (p *printer) printMap(d *description) {
	n, form := p.count(cbortype.Map), formOf(d.Key)
	if form == cborKey || form == timeKey {
		p.sequence('[', ']', n, func() {
			p.out = append(p.out, '[')
			p.print(d.Key)
			p.out = append(p.out, ',')
			p.print(d.Elem)
			p.out = append(p.out, ']')
		})
		return
	}
	p.sequence('{', '}', n, func() {
		if form == stringKey {
			p.add(printableName(p.bytes()))
		} else {
			p.out = append(p.out, '"')
			p.print(d.Key)
			p.out = append(p.out, '"')
		}
		p.out = append(p.out, ':')
		p.print(d.Elem)
	})
}

// printableName quotes a name that is not UTF-8 as Go would, so that two such names stay apart.
func printableName(name []byte) string {
	if utf8.Valid(name) {
		return string(name)
	}
	return strconv.Quote(string(name))
}

func (p *printer) printString() {
	if content := p.bytes(); utf8.Valid(content) {
		p.add(string(content))
	} else {
		p.add(map[string][]byte{"base64": content})
	}
}

func (p *printer) printFloat() {
	var f float64
	bits := 64
	if len(p.data) > 0 && p.data[0] == cborFloat32 {
		f, bits = float64(p.float32()), 32
	} else {
		f = p.float64()
	}
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		p.add(strconv.FormatFloat(f, 'g', -1, bits))
	case bits == 32:
		p.add(float32(f))
	default:
		p.add(f)
	}
}

func (p *printer) printInteger(d *description) {
	switch formOf(d) {
	case intKey:
		p.add(p.int())
	case uintKey:
		p.add(p.head(cbortype.Uint))
	default:
		p.fail(fmt.Errorf("the kind %.100q is unknown: it may be from a later release", d.Kind))
	}
}

// Package resource is the arithmetic of CPU, memory and named resources, and the reading of Storm's keys for them.
package resource

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Storm's short names. Any other name is that of a named resource, such as gpu.count.
const (
	CPU     = "cpu.pcore.percent"
	OnHeap  = "onheap.memory.mb"
	OffHeap = "offheap.memory.mb"
	// Memory is what a node offers. Both kinds of request count against it.
	Memory = "memory.mb"
)

// slack absorbs the rounding of sums, so that ten requests of 0.1 fit in 1.
const slack = 1e-6

// A Map has amounts by short name, as they are stored. Unlike [Amounts] it tells 0 from a figure that was never given.
type Map map[string]float64

// Amounts is so much of each resource. No method changes its receiver or its argument.
type Amounts struct {
	// CPU is 100 for each core.
	CPU float64 `json:"cpu,omitempty"`
	// MemoryMB includes OffHeapMB.
	MemoryMB  float64            `json:"memory_mb,omitempty"`
	OffHeapMB float64            `json:"off_heap_mb,omitempty"`
	Named     map[string]float64 `json:"named,omitempty"`
}

// Amounts takes a figure that was never given for 0.
func (m Map) Amounts() Amounts {
	a := Amounts{CPU: m[CPU], MemoryMB: m[Memory] + m[OnHeap] + m[OffHeap], OffHeapMB: m[OffHeap]}
	for name, amount := range m {
		if name == CPU || name == Memory || name == OnHeap || name == OffHeap || amount == 0 {
			continue
		}
		if a.Named == nil {
			a.Named = map[string]float64{}
		}
		a.Named[name] = amount
	}
	return a
}

// Map has what counts against a node: [CPU], [Memory] and the named resources.
func (a Amounts) Map() Map {
	m := Map{CPU: a.CPU, Memory: a.MemoryMB}
	maps.Copy(m, a.Named)
	return m
}

// OnHeapMB is the memory that Go code may use.
func (a Amounts) OnHeapMB() float64 { return a.MemoryMB - a.OffHeapMB }

// IsZero reports whether a has nothing of any resource.
func (a Amounts) IsZero() bool { return a.CPU == 0 && a.MemoryMB == 0 && len(a.Named) == 0 }

// Plus adds b.
func (a Amounts) Plus(b Amounts) Amounts {
	return a.combine(b, func(x, y float64) float64 { return x + y })
}

// Minus subtracts b. The result may be negative.
func (a Amounts) Minus(b Amounts) Amounts {
	return a.combine(b, func(x, y float64) float64 { return x - y })
}

// Beyond is how much more of each resource a has than b, or 0.
func (a Amounts) Beyond(b Amounts) Amounts {
	return a.combine(b, func(x, y float64) float64 {
		if x <= y+slack {
			return 0
		}
		return x - y
	})
}

// Min has the smaller amount of each resource.
func (a Amounts) Min(b Amounts) Amounts { return a.combine(b, math.Min) }

// Max has the larger amount of each resource.
func (a Amounts) Max(b Amounts) Amounts { return a.combine(b, math.Max) }

// Times multiplies each amount.
func (a Amounts) Times(count int) Amounts {
	return a.combine(Amounts{}, func(x, _ float64) float64 { return x * float64(count) })
}

func (a Amounts) combine(b Amounts, op func(x, y float64) float64) Amounts {
	result := Amounts{CPU: op(a.CPU, b.CPU), MemoryMB: op(a.MemoryMB, b.MemoryMB), OffHeapMB: op(a.OffHeapMB, b.OffHeapMB)}
	if len(a.Named)+len(b.Named) == 0 {
		return result
	}
	for _, names := range []map[string]float64{a.Named, b.Named} {
		for name := range names {
			amount := op(a.Named[name], b.Named[name])
			if amount == 0 {
				continue
			}
			if result.Named == nil {
				result.Named = map[string]float64{}
			}
			result.Named[name] = amount
		}
	}
	return result
}

// FitsIn reports whether room has enough of all that a asks for.
func (a Amounts) FitsIn(room Amounts) bool {
	if !fits(a.CPU, room.CPU) || !fits(a.MemoryMB, room.MemoryMB) {
		return false
	}
	for name, amount := range a.Named {
		if !fits(amount, room.Named[name]) {
			return false
		}
	}
	return true
}

func fits(asked, room float64) bool { return asked <= max(room, 0)+slack }

// String lists the resources of which there is some, as in "150% CPU, 512 MB of memory, 1 gpu.count".
func (a Amounts) String() string {
	var parts []string
	m := a.Map()
	for _, name := range a.Names() {
		parts = append(parts, Describe(name, m[name]))
	}
	if len(parts) == 0 {
		return "nothing"
	}
	return strings.Join(parts, ", ")
}

// Names lists the resources of which there is some: CPU, memory, and then the named ones in order.
func (a Amounts) Names() []string {
	var names []string
	if a.CPU != 0 {
		names = append(names, CPU)
	}
	if a.MemoryMB != 0 {
		names = append(names, Memory)
	}
	return append(names, slices.Sorted(maps.Keys(a.Named))...)
}

// Describe puts an amount of one resource into words.
func Describe(name string, amount float64) string {
	switch name {
	case CPU:
		return Figure(amount) + "% CPU"
	case Memory:
		return Figure(amount) + " MB of memory"
	}
	return Figure(amount) + " " + name
}

// Figure writes an amount without the noise of rounded sums.
func Figure(amount float64) string {
	return strconv.FormatFloat(math.Round(amount*1e4)/1e4, 'f', -1, 64)
}

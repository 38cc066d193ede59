package diagnosis

import (
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/stats"
)

// An Operator is one step of a typed stream, inside a component.
type Operator struct {
	Name string `json:"name"`
	// Rate and Total count the records that it has made.
	Rate  float64 `json:"rate"`
	Total float64 `json:"total"`
}

// operatorsOf finds each operator's figures under the stream that has its name.
func operatorsOf(c graph.Component, readings ...Reading) (operators []Operator) {
	for _, name := range c.Operators() {
		operator := Operator{Name: name}
		emitted := func(t stats.Task) int64 { return emittedOn(name, t) }
		for _, r := range readings {
			operator.Rate += r.rate(emitted)
			operator.Total += r.total(emitted)
		}
		operators = append(operators, operator)
	}
	return operators
}

func emittedOn(stream string, t stats.Task) int64 {
	for _, o := range t.Outputs {
		if o.Stream == stream {
			return o.Emitted
		}
	}
	return 0
}

// componentFigures is [figuresOf] for tasks of one component. If that has operators, it counts the first one's records as
// emitted, and not each record again at every step.
func componentFigures(c graph.Component, readings ...Reading) Figures {
	f := figuresOf(readings...)
	if c.Spout {
		f = f.asSpout()
	}
	if operators := operatorsOf(c, readings...); len(operators) > 0 {
		f.Rate.Emitted, f.Total.Emitted = operators[0].Rate, operators[0].Total
	}
	return f
}

// spoutsEmits returns the sums of the spouts' emits.
func spoutsEmits(components []Component) (rate, total float64) {
	for _, c := range components {
		if c.Spout {
			rate, total = rate+c.Rate.Emitted, total+c.Total.Emitted
		}
	}
	return rate, total
}

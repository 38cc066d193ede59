package windowing

// A Spec is what a window.Spec says.
type Spec struct {
	Shape Shape
	// Key and TimeField name fields of tuples. They, Late and IsTimedByEnd mean nothing to typed records.
	Key          []string
	TimeField    string
	Late         Late
	IsTimedByEnd bool
	// Problems are the mistakes in the calls that made the spec, in phrases that follow a component's name.
	Problems []string
}

// A Late is what a window.Late says. The zero Late says nothing.
type Late struct {
	Drop   bool
	Stream string
}

// A HiddenSpec is a [Spec] whose fields users cannot reach. A window.Spec converts to it.
type HiddenSpec struct{ spec Spec }

// HideSpec wraps a spec for users.
func HideSpec(spec Spec) HiddenSpec { return HiddenSpec{spec} }

// RevealSpec reverses [HideSpec].
func RevealSpec(hidden HiddenSpec) Spec { return hidden.spec }

// A HiddenLate is a [Late] whose fields users cannot reach. A window.Late converts to it.
type HiddenLate struct{ late Late }

// HideLate wraps late for users.
func HideLate(late Late) HiddenLate { return HiddenLate{late} }

// RevealLate reverses [HideLate].
func RevealLate(hidden HiddenLate) Late { return hidden.late }

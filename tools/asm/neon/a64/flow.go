package a64

import "fmt"

// Label is a place in a function.
type Label string

func (l Label) String() string  { return string(l) }
func (Label) uses() []*register { return nil }

// NewLabel returns a label that is not placed yet.
func NewLabel(name string) Label {
	current.labels++
	return Label(fmt.Sprint(name, current.labels))
}

// Place puts the label before the next instruction.
func (l Label) Place() { emit(line{text: func() string { return string(l) + ":" }, places: l}) }

// If runs body if r stands in the relation, such as "<=", to the bound.
func If(r General, relation string, bound int, body func()) {
	skip := NewLabel("skip")
	if relation == "!=" && bound == 0 {
		Op("CBZ", r, skip)
	} else {
		Op("CMP", Imm(bound), r)
		Op(map[string]string{"==": "BNE", "<=": "BGT", ">=": "BLT"}[relation], skip)
	}
	body()
	skip.Place()
}

// Choose runs body for the first of the falling bounds that r reaches, or else for the last.
func Choose(r General, bounds []int, body func(bound int)) {
	end, last := NewLabel("chosen"), len(bounds)-1
	for _, bound := range bounds[:last] {
		If(r, ">=", bound, func() {
			body(bound)
			Op("B", end)
		})
	}
	body(bounds[last])
	end.Place()
}

// CountDown runs body once for each whole step in count, and leaves the remainder there.
func CountDown(count General, step int, body func()) {
	loop, end := NewLabel("loop"), NewLabel("end")
	Op("SUBS", Imm(step), count)
	Op("BLT", end)
	loop.Place()
	body()
	Op("SUBS", Imm(step), count)
	Op("BGE", loop)
	end.Place()
	Add(Imm(step), count)
}

// Repeat runs body count times, which may be none. It uses count up.
func Repeat(count General, body func()) {
	If(count, "!=", 0, func() {
		loop := NewLabel("loop")
		loop.Place()
		body()
		Op("SUBS", Imm(1), count)
		Op("BNE", loop)
	})
}

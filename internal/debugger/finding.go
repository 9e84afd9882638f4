package debugger

import (
	"fmt"
	"strings"
)

// Stage is the part of a step in which a value arose.
type Stage string

// The stages.
const (
	Input     Stage = "input"
	Variable  Stage = "variable"
	Forward   Stage = "forward"
	Backward  Stage = "backward"
	Optimizer Stage = "optimizer"
)

const notInLoop = -1

// Finding is where a NaN or an infinity arose. Its Stage is empty if the replay had none.
type Finding struct {
	Stage Stage
	// Name is that of the column, the variable or the layer. It is empty for an op outside any layer.
	Name  string
	Op    string
	Value float64

	// operands are those of Value, if the op is elementwise.
	operands []float64
	// gradientOf names the op that was being differentiated.
	gradientOf string
	// element is the place of Value in its array, and turn that in the sequences of the innermost Scan.
	element []int
	turn    int
	// constant is set if the op only handed on what the model has as a constant.
	constant bool
	// reached names the variables that would have been spoiled.
	reached []string
}

func (f Finding) String() string {
	if f.Stage == "" {
		return "the step gave a NaN or an infinity, but its replay, which adds in another order, did not: a sum is about to overflow"
	}
	reached := f.reached[0]
	if len(f.reached) > 1 {
		reached = fmt.Sprintf("%s and %d more", reached, len(f.reached)-1)
	}
	return f.origin() + "; it would have spoiled " + reached
}

func (f Finding) origin() string {
	var at string
	if len(f.element) > 0 {
		at = fmt.Sprint(" at ", f.element)
	}
	switch f.Stage {
	case Input:
		return fmt.Sprintf("the column %q holds %v%s", f.Name, f.Value, at)
	case Variable:
		return fmt.Sprintf("the variable %q holds %v%s", f.Name, f.Value, at)
	}
	op, verb := f.Op, "gives"
	if len(f.operands) > 0 {
		operands := make([]string, len(f.operands))
		for i, v := range f.operands {
			operands[i] = fmt.Sprintf("%.6g", v)
		}
		op += "(" + strings.Join(operands, ", ") + ")"
	}
	if f.constant {
		verb = "hands on the constant"
	}
	text := fmt.Sprintf("%s: %s %s %v%s", f.place(), op, verb, f.Value, at)
	if f.turn != notInLoop {
		text += fmt.Sprintf(", for element %d of a Scan", f.turn)
	}
	return text
}

func (f Finding) place() string {
	owner := fmt.Sprintf("layer %q", f.Name)
	switch {
	case f.Stage == Optimizer:
		return "the optimizer"
	case f.Name == "" && f.Stage == Forward:
		owner = "the loss or a metric"
	case f.Name == "":
		owner = "the loss"
	}
	if f.Stage == Backward {
		return fmt.Sprintf("%s, backward, in the gradient of %s", owner, f.gradientOf)
	}
	return owner + ", forward"
}

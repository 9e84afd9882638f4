package objective

import (
	"fmt"
	"strings"

	"github.com/argali-ml/argali/internal/codec"
)

// Form is the form in which an output's loss takes classes.
type Form struct {
	// Labels says that the targets are whole numbers, not one-hot rows.
	Labels bool
	// Logits says that one unit changes its class at 0, not at a half.
	Logits bool
	// Probabilities says that the loss is a cross-entropy without from_logits.
	Probabilities bool
}

// Takes tells what the loss of an output takes. A loss of the user's takes labels if its class has "Sparse" in its name.
func (o *Objective) Takes(output int) Form {
	loss := o.criteria[output].loss
	if loss == nil {
		return Form{Labels: true}
	}
	name := strings.ToLower(fmt.Sprintf("%T", loss))
	if named, ok := loss.(Named); ok {
		name = strings.ToLower(string(named))
	}
	fromLogits, _ := codec.FieldOf[bool](loss, "FromLogits")
	return Form{
		Labels: strings.Contains(name, "sparse"), Logits: fromLogits || strings.Contains(name, "hinge"),
		Probabilities: !fromLogits && strings.Contains(name, "crossentropy"),
	}
}

package codec

import "testing"

func TestSwappedLettersAreTheNearestSlip(t *testing.T) {
	if got := Suggest("rleu", []string{"elu", "gelu", "relu"}); got != `; did you mean "relu"?` {
		t.Errorf("got %s", got)
	}
}

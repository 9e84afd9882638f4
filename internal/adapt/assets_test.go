package adapt

import (
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/token"
	"github.com/argali-ml/argali/internal/wiring"
)

// FuzzRestore holds that a vocabulary that is accepted is saved and restored unchanged.
func FuzzRestore(f *testing.F) {
	for _, seed := range []string{"", "[UNK]\na\n\nb", "-1\r\n5\r\n7", "\"?\"\n\"a\\nb\"", "?\na\r\nb\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, contents []byte) {
		for _, name := range []string{PlainFile, QuotedFile} {
			kept := wiring.Kept{Files: map[string][]byte{name: contents}}
			checkRoundTrip[string](t, kept)
			checkRoundTrip[int64](t, kept)
		}
	})
}

func checkRoundTrip[T token.Token](t *testing.T, kept wiring.Kept) {
	t.Helper()
	restore := func(kept wiring.Kept) (Vocabulary[T], error) {
		v := Vocabulary[T]{Arguments: Arguments[T]{NumOOVIndices: 1, OutputMode: Int}, State: &State[T]{}}
		commit, err := v.Restore(kept)
		if err == nil {
			commit()
		}
		return v, err
	}
	first, err := restore(kept)
	if err != nil {
		return
	}
	if second, err := restore(first.Save()); err != nil || !slices.Equal(first.Tokens(), second.Tokens()) {
		t.Errorf("%v came back as %v, %v", first.Tokens(), second.Tokens(), err)
	}
}

package literal

import (
	"slices"
	"testing"

	"github.com/argali-ml/argali/internal/codec"
)

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		"1.5", "[[1,2],[3,NaN]]", "[[1],[]]", "[[],[1]]", `[1,"a"]`,
		`{"class_name":"__numpy__","config":{"value":[{"class_name":"__tuple__","config":{"value":[1e39,2]}}],"dtype":"float32"}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := codec.ParseJSON("", []byte(text))
		if err != nil {
			return
		}
		array, err := Decode(v)
		if err != nil {
			return
		}
		encoded, err := Encode(array)
		if err != nil {
			t.Fatal(err)
		}
		again, err := Decode(encoded)
		if err != nil || !slices.Equal(again.Shape(), array.Shape()) {
			t.Fatalf("%v came back as %v; error %v", array, again, err)
		}
		if twice, err := Encode(again); err != nil || !twice.Equal(encoded) {
			t.Fatalf("%s came back as %s; error %v", encoded.JSON(), twice.JSON(), err)
		}
	})
}

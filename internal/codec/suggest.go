package codec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest returns the end of a message about an unknown word: `; did you mean "x"?` if a known word is
// near, else "; choose from a, b, c" if there are few, else "". Case and underscores do not count.
func Suggest(word string, known []string) string {
	const few = 12
	if near, ok := nearest(word, known); ok {
		return fmt.Sprintf("; did you mean %q?", near)
	}
	if len(known) == 0 || len(known) > few {
		return ""
	}
	return "; choose from " + strings.Join(known, ", ")
}

// IsNear reports whether Suggest would take word for a slip of other.
func IsNear(word, other string) bool {
	_, near := nearest(word, []string{other})
	return near
}

func nearest(word string, known []string) (string, bool) {
	fold := func(s string) string { return strings.ToLower(strings.ReplaceAll(s, "_", "")) }
	folded := fold(word)
	// A third of the letters may be wrong.
	best, tooFar := "", min((len(folded)+2)/3, 4)+1
	for _, candidate := range known {
		other := fold(candidate)
		if max(len(folded)-len(other), len(other)-len(folded)) >= tooFar {
			continue
		}
		distance := levenshtein.ComputeDistance(folded, other)
		if distance == 2 && sameLetters(folded, other) && tooFar > 1 {
			best, tooFar = candidate, 1 // two swapped letters are the likeliest slip
		} else if distance < tooFar && distance < len(folded) {
			best, tooFar = candidate, distance
		}
	}
	return best, best != ""
}

func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
}

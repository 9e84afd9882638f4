package text

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// FoldName gives one spelling to the names of a column that differ only in letter case, in how their accents
// are composed, or by spaces or hyphens for underscores.
func FoldName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || unicode.IsSpace(r) {
			return '_'
		}
		return unicode.ToLower(r)
	}, norm.NFC.String(name))
}

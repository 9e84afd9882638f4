package wiring

import (
	"regexp"
	"strings"
)

var (
	notWord       = regexp.MustCompile(`\W+`)
	beforeWord    = regexp.MustCompile(`(.)([A-Z][a-z]+)`)
	beforeCapital = regexp.MustCompile(`([a-z])([A-Z])`)
)

// SnakeCase spells a class as Keras does in default names and in weight files: ReLU is re_lu, and
// Conv2DTranspose is conv2d_transpose.
func SnakeCase(class string) string {
	name := beforeWord.ReplaceAllString(notWord.ReplaceAllString(class, ""), "${1}_${2}")
	return strings.ToLower(beforeCapital.ReplaceAllString(name, "${1}_${2}"))
}

//go:build !unix

package vector

import "testing"

func fenced[T Number](_ *testing.T, n int) []T { return make([]T, n) }

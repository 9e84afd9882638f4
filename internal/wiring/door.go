package wiring

import (
	"fmt"
	"reflect"
)

// What is exported is a promise, so Argali's packages hand each other the rest through here. Only init functions
// add to the list.
var offers []any

// Offer lets [Open] find the inside of a public package.
func Offer[I any](inside I) { offers = append(offers, &inside) }

// Open returns what was offered as an I, by a package that the caller imports.
func Open[I any]() I {
	for _, offer := range offers {
		if inside, ok := offer.(*I); ok {
			return *inside
		}
	}
	panic(fmt.Sprintf("no package offers %v", reflect.TypeFor[I]()))
}

// Extend lets [As] see an I in each T. If T is an interface of unexported methods, a public type serves as an I and
// exports nothing for it, and so does a type that embeds that one.
func Extend[T, I any](view func(T) I) {
	offers = append(offers, func(value any) (seen I, ok bool) {
		if t, ok := value.(T); ok {
			return view(t), true
		}
		return seen, false
	})
}

// As is the assertion value.(I), which also holds for what [Extend] was given.
func As[I any](value any) (I, bool) {
	for _, offer := range offers {
		if view, ok := offer.(func(any) (I, bool)); ok {
			if seen, ok := view(value); ok {
				return seen, true
			}
		}
	}
	seen, ok := value.(I)
	return seen, ok
}

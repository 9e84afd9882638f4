package codec

import (
	"errors"
	"iter"
)

// maxProblems keeps a file from making errors by the million, each longer than its cause.
const maxProblems = 100

var errMoreProblems = errors.New("there are too many problems to look for more")

// Problems gathers errors, up to a number that anyone would read. The zero value is ready.
type Problems struct {
	all   []error
	count int
}

// Add notes those of errs that are not nil.
func (p *Problems) Add(errs ...error) {
	for _, err := range errs {
		if err != nil && p.count < maxProblems {
			p.all, p.count = append(p.all, err), p.count+countJoined(err)
		}
	}
}

// Until yields items until there are problems enough.
func Until[T any](p *Problems, items []T) iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		for i, item := range items {
			if p.count >= maxProblems || !yield(i, item) {
				return
			}
		}
	}
}

// Err joins the problems, and says so if there may be more.
func (p *Problems) Err() error {
	err := errors.Join(p.all...)
	if p.count >= maxProblems && !errors.Is(err, errMoreProblems) {
		return errors.Join(append(p.all, errMoreProblems)...)
	}
	return err
}

func countJoined(err error) int {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return 1
	}
	count := 0
	for _, part := range joined.Unwrap() {
		count += countJoined(part)
	}
	return count
}

package data

import "context"

// stages does the work of Dataset's methods, once those have checked their arguments.
//
// Go compiles all that a generic type's methods call into every package that so much as meets the type, which for
// Dataset[Batch] is any that imports keras. Behind an interface, the stages are compiled only where a dataset is
// made. So a method of Dataset stays small, and calls no large generic function directly.
type stages[T any] interface {
	spanned(d Dataset[T], start, count int) Dataset[T]
	sharded(d Dataset[T], count, index int) Dataset[T]
	shuffled(d Dataset[T], buffer int) Dataset[T]
	repeated(d Dataset[T], count int, forever bool) Dataset[T]
	concatenated(parts []Dataset[T]) Dataset[T]
	part(d Dataset[T], assignment func(context.Context) ([]bool, error), heldOut bool, length int) Dataset[T]
	filtered(d Dataset[T], keep func(T) (bool, error)) Dataset[T]
	cached(d Dataset[T]) Dataset[T]
	cachedIn(d Dataset[T], path string) Dataset[T]
	prefetching(d Dataset[T], n int) Dataset[T]
	batched(d Dataset[T], n int) Dataset[Batch]
	padded(d Dataset[T], n int, paddings []Padding) Dataset[Batch]
	bucketed(d Dataset[T], length func(T) (int, error), options BucketOptions) Dataset[Batch]
}

// stagesOf implements stages. Each method lies beside the one of Dataset that calls it.
type stagesOf[T any] struct{}

// streaming returns a dataset with no index.
func streaming[T any](t traits, read reader[T]) Dataset[T] {
	return Dataset[T]{traits: t, read: read, stages: stagesOf[T]{}}
}

// streamingBatches is streaming, compiled here and not where it is called.
//
//go:noinline
func streamingBatches(t traits, read reader[Batch]) Dataset[Batch] { return streaming(t, read) }

func (d Dataset[T]) withSchema(schema []ColumnType) Dataset[T] {
	d.schema = schema
	return d
}

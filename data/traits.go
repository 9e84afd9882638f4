package data

import (
	"cmp"
	"math"
)

const unknownLength = -1

// traits is what is known of a dataset without reading it.
type traits struct {
	// length is exact, or unknownLength. For a dataset that is sure to be endless it starts out as
	// math.MaxInt, so that stages need no case for that.
	length int
	// endless is set where a pass that has any element never ends.
	endless bool
	// draws counts the random stages so far, so that each draws numbers of its own.
	draws int
	// reordered is set where the order depends on the pass.
	reordered bool
	// varied is set where the value of the element with an id depends on the pass.
	varied bool
	// resampled is set where the elements themselves, or their ids, depend on the pass.
	resampled bool
	// sharedBy names a stage that puts a row of the source into several elements.
	sharedBy string
	// ofFiles is set where reading some of the source's files gives the elements that come from those.
	ofFiles bool
}

// byPosition returns the traits of a stage that picks or groups elements by their position.
func (t traits) byPosition(length func(int) int) traits {
	if t.length != unknownLength {
		t.length = length(t.length)
	}
	t.resampled, t.ofFiles = t.resampled || t.reordered, false
	return t
}

// byGrouping is byPosition for a stage that keeps all elements.
func (t traits) byGrouping(length func(int) int) traits {
	grouped := t.byPosition(length)
	grouped.ofFiles = t.ofFiles
	return grouped
}

// byContent returns the traits of a stage that numbers its results, and whose count of them depends
// on the values that it reads.
func (t traits) byContent() traits {
	t.length = unknownLength
	t.resampled = t.resampled || t.reordered || t.varied
	return t
}

// joined returns the traits of a stage that numbers the elements it makes from two datasets.
func (t traits) joined(u traits, length func(a, b int) int) traits {
	both := traits{
		length:    unknownLength,
		endless:   t.endless || u.endless,
		draws:     max(t.draws, u.draws),
		reordered: t.reordered || u.reordered,
		varied:    t.varied || u.varied,
		resampled: t.resampled || u.resampled || t.reordered || u.reordered,
		sharedBy:  cmp.Or(t.sharedBy, u.sharedBy),
	}
	if t.length != unknownLength && u.length != unknownLength {
		both.length = length(t.length, u.length)
	}
	return both
}

// groups returns how many groups of the given size n elements make, a short one included.
func groups(n, size int) int { return n/size + min(n%size, 1) }

// cappedSum and cappedProduct stop at math.MaxInt. Their arguments are not negative.
func cappedSum(a, b int) int { return a + min(b, math.MaxInt-a) }

func cappedProduct(a, b int) int {
	if b != 0 && a > math.MaxInt/b {
		return math.MaxInt
	}
	return a * b
}

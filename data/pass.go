package data

// Pass says which reading of a dataset is wanted. Equal passes give equal elements.
type Pass struct {
	// Seed and Epoch decide all that is random.
	Seed  int64
	Epoch int
	// Skip is the number of elements already consumed. The pipeline seeks past them where it can,
	// and otherwise computes and drops them.
	Skip int
	// Borrow promises that the reader changes no element, and is done with each before it asks for
	// the next. Elements may then be views of the source, or share one buffer.
	Borrow bool

	// ahead is how many earlier borrowed elements must stay intact while the next is made.
	ahead int
	// path tells apart the readings that one pass makes of a dataset, such as those under Repeat.
	path uint64
	// hand says which files are read. Only a dataset with the trait ofFiles is given one.
	hand hand
}

// owned returns p for a reader that keeps or changes elements.
func (p Pass) owned() Pass {
	p.Borrow, p.ahead = false, 0
	return p
}

// borrowed returns p for a reader that copies each element at once.
func (p Pass) borrowed() Pass {
	p.Borrow, p.ahead = true, 0
	return p
}

// sparse returns p for a stage that drops elements, which would take turns at buffers still in use.
func (p Pass) sparse() Pass {
	if p.ahead > 0 {
		return p.owned()
	}
	return p
}

// branch returns p for the nth reading that a stage makes, which gets random numbers of its own.
func (p Pass) branch(n int) Pass {
	p.path = mix(p.path, uint64(n))
	return p
}

// from returns p, starting at the given element.
func (p Pass) from(element int) Pass {
	p.Skip = element
	return p
}

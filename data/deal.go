package data

import (
	"io/fs"
	"slices"
)

// hand is one of several readers among whom the files of a source are dealt out. The zero hand has them all.
type hand struct{ index, count int }

func (h hand) isAll() bool { return h.count <= 1 }

func dealt[F any](h hand, files []F) (own []F) {
	if h.isAll() {
		return files
	}
	for round := range slices.Chunk(files, h.count) {
		if h.index < len(round) {
			own = append(own, round[h.index])
		}
	}
	return own
}

// A fileSet is the files that match a pattern, and how many rows they have if that is known.
type fileSet struct {
	pattern string
	fsys    fs.FS
	paths   []string
	length  int
}

func matchFileSet(fsys fs.FS, pattern string) (fileSet, error) {
	paths, err := matchFiles(fsys, pattern)
	return fileSet{pattern, fsys, paths, unknownLength}, err
}

// of returns a hand's files.
func (s fileSet) of(h hand) fileSet {
	if !h.isAll() {
		s.paths, s.length = dealt(h, s.paths), unknownLength
	}
	return s
}

// fileEach marks an indexed source as having an element for each file.
func fileEach[T any](d Dataset[T]) Dataset[T] {
	t := d.traits
	t.ofFiles = true
	return reindexed(d, t, func(o order, pass Pass) order {
		if pass.hand.isAll() {
			return o
		}
		return listed(dealt(pass.hand, o.list()))
	})
}

// within returns p for a dataset that is made from one element, and so belongs to whoever has that.
func (p Pass) within() Pass {
	p.hand = hand{}
	return p
}

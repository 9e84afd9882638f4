package codec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// Pos is a place in a file. Lines count from 1; either part may be unknown.
type Pos struct {
	File string
	Line int
}

// String returns "run.yaml:12", or as much of it as is known.
func (p Pos) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.File == "":
		return "line " + strconv.Itoa(p.Line)
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

func (p Pos) or(fallback Pos) Pos { return cmp.Or(p, fallback) }

// Error is a problem at a position.
type Error struct {
	Pos Pos
	Err error

	hasPath bool // Err already names the object and the key
}

func (e *Error) Error() string {
	if e.Pos == (Pos{}) {
		return e.Err.Error()
	}
	return e.Pos.String() + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an *Error that prints as "run.yaml:12: message". The format may use %w.
func Errorf(pos Pos, format string, args ...any) error {
	return &Error{Pos: pos, Err: fmt.Errorf(format, args...)}
}

// leaves takes apart what errors.Join put together. An error with words of its own stays whole.
func leaves(err error) []error {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || len(joined.Unwrap()) == 0 || errors.Join(joined.Unwrap()...).Error() != err.Error() {
		return []error{err}
	}
	var all []error
	for _, part := range joined.Unwrap() {
		all = append(all, leaves(part)...)
	}
	return all
}

// distinct flattens err and drops the problems that read like an earlier one.
func distinct(err error) error {
	seen := map[string]bool{}
	return errors.Join(slices.DeleteFunc(leaves(err), func(problem error) bool {
		text := problem.Error()
		repeated := seen[text]
		seen[text] = true
		return repeated
	})...)
}

// place says where in a document or struct the work is, for messages.
type place struct {
	pos    Pos
	owners string // the enclosing objects: `layer "dense_1" (Dense): `
	key    string // the path within the innermost one: "data.train" or "cells[1]"
	depth  int
}

func (p place) at(pos Pos) place {
	p.pos = pos.or(p.pos)
	return p
}

func (p place) child(key string) place {
	if p.key != "" {
		key = p.key + "." + key
	}
	p.key = key
	p.depth++
	return p
}

func (p place) item(i int) place {
	p.key = cmp.Or(p.key, "item") + "[" + strconv.Itoa(i) + "]"
	p.depth++
	return p
}

// inside moves into an object. The key that holds it names it better than the noun for its kind.
func (p place) inside(noun, name, class string) place {
	label := cmp.Or(p.key, noun)
	if name != "" {
		label += " " + strconv.Quote(name)
	}
	return place{pos: p.pos, owners: p.owners + label + " (" + class + "): ", depth: p.depth + 1}
}

// errorf reports a problem whose text continues the key: "must be a number".
func (p place) errorf(format string, args ...any) error {
	err := fmt.Errorf("%s%s %w", p.owners, cmp.Or(p.key, "the value"), fmt.Errorf(format, args...))
	return &Error{Pos: p.pos, Err: err, hasPath: true}
}

// reportf reports a problem whose text stands alone.
func (p place) reportf(format string, args ...any) error {
	return p.locate(fmt.Errorf(format, args...))
}

// locate gives each problem in err the position and the path that it lacks.
func (p place) locate(err error) error {
	problems := leaves(err)
	for i, problem := range problems {
		pos := p.pos
		if known, ok := problem.(*Error); ok { //nolint:errorlint // A wrapper's own words must be kept.
			if known.hasPath {
				continue
			}
			pos, problem = known.Pos.or(pos), known.Err
		}
		path := p.owners
		if p.key != "" {
			path += p.key + ": "
		}
		problems[i] = &Error{Pos: pos, Err: fmt.Errorf("%s%w", path, problem), hasPath: true}
	}
	return errors.Join(problems...)
}

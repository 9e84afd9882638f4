package main

import (
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

// compare describes the changes that would break a program, and the others.
func compare(recorded, current *apidiff.Module) (breaks, additions []string) {
	changes := apidiff.ModuleChanges(recorded, current).Changes
	now := leaks(current)
	for path, before := range leaks(recorded) {
		if after, ok := now[path]; ok {
			changes = append(changes, changesOf(before, after.Pkg())...)
		}
	}
	for _, change := range changes {
		if change.Compatible {
			additions = append(additions, change.Message)
		} else {
			breaks = append(breaks, change.Message)
		}
	}
	slices.Sort(breaks)
	slices.Sort(additions)
	return breaks, additions
}

// changesOf returns the changes to one type's fields and methods.
func changesOf(before *types.TypeName, after *types.Package) (changes []apidiff.Change) {
	about := regexp.MustCompile(`^(\(\*)?` + before.Name() + `\b`)
	for _, change := range apidiff.Changes(before.Pkg(), after).Changes {
		if about.MatchString(change.Message) {
			change.Message = after.Path() + "." + change.Message
			changes = append(changes, change)
		}
	}
	return changes
}

// leaks returns by their full names the internal types that a program can reach, as through an alias.
// apidiff alone would compare only their names.
func leaks(module *apidiff.Module) map[string]*types.TypeName {
	r := reach{module: module.Path, seen: map[string]*types.TypeName{}}
	for _, p := range module.Packages {
		for _, name := range p.Scope().Names() {
			r.object(p.Scope().Lookup(name))
		}
	}
	maps.DeleteFunc(r.seen, func(_ string, name *types.TypeName) bool { return !isInternal(name.Pkg().Path()) })
	return r.seen
}

// reach gathers the module's types that exported names lead to.
type reach struct {
	module string
	seen   map[string]*types.TypeName
}

func (r *reach) object(o types.Object) {
	if field, ok := o.(*types.Var); o.Exported() || ok && field.Embedded() {
		r.walk(o.Type())
	}
}

func (r *reach) walk(t types.Type) {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		r.named(t)
	case *types.Struct:
		for field := range t.Fields() {
			r.object(field)
		}
	case *types.Interface:
		for method := range t.Methods() {
			r.object(method)
		}
	case *types.Signature:
		r.walk(t.Params())
		r.walk(t.Results())
	case *types.Tuple:
		for v := range t.Variables() {
			r.walk(v.Type())
		}
	case *types.Map:
		r.walk(t.Key())
		r.walk(t.Elem())
	case interface{ Elem() types.Type }:
		r.walk(t.Elem())
	}
}

func (r *reach) named(t *types.Named) {
	for argument := range t.TypeArgs().Types() {
		r.walk(argument)
	}
	t = t.Origin()
	if r.seen[t.String()] != nil || !strings.HasPrefix(t.String(), r.module) {
		return
	}
	r.seen[t.String()] = t.Obj()
	r.walk(t.Underlying())
	for method := range t.Methods() {
		r.object(method)
	}
}

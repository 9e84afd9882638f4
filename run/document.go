package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run/internal/feed"
)

// sections are the keys of a run file. Each is decoded apart, so that a fault in one leaves the others usable.
type sections struct {
	Format                                                   int `default:"1" min:"1"`
	Seed                                                     *int64
	Model, Compile, Data, Fit, Estimator, Distribute, Output codec.Value

	_ struct{} `ignored:"$schema"` // by which a JSON file names its schema for editors
}

// document is a run file, and the problems found in it so far.
type document struct {
	ctx      context.Context
	path     string
	options  Options
	root     codec.Value
	seed     *int64
	decoder  codec.Decoder
	problems []error
	// misspelled is set if a section is unknown, and so may be one that seems to be missing.
	misspelled bool
	fit        fitSection
	// signature is what the model takes. It is filled in as the model and the data come to be known.
	signature feed.Signature
	// supply opens the data when it is first needed, which may be while the model is wired.
	supply func() *supply
	// outer has what each input of a nested model is applied to.
	outer map[*feed.Origin]keras.Tensor
	// world is nil unless other workers have been joined.
	world collective.World
}

func read(ctx context.Context, path string, options Options) (*document, error) {
	if ctx == nil {
		return nil, errors.New("got a nil context")
	}
	root, err := parse(path, options.text)
	if err != nil {
		return nil, err
	}
	d := &document{ctx: ctx, path: path, options: options, root: root, outer: map[*feed.Origin]keras.Tensor{}}
	for _, assignment := range options.Set {
		d.report(override(&d.root, assignment))
	}
	if err := checkFormat(d.root); err != nil {
		return nil, err
	}
	d.root = notingPaths(d.root)
	var top sections
	d.report(d.decoder.Decode(d.root, &top))
	d.seed = top.Seed
	known := codec.ArgumentsOf(reflect.TypeFor[sections]())
	d.misspelled = slices.ContainsFunc(d.root.Fields, func(f codec.Field) bool {
		return !slices.ContainsFunc(known, func(a codec.Argument) bool { return a.Key == f.Key })
	})
	d.fit, d.supply = d.fitSection(), sync.OnceValue(d.openData)
	return d, nil
}

// decode returns v as a T, as far as that went, and whether all did. Messages call v by name.
func decode[T any](d *document, name string, v codec.Value) (T, bool) {
	var named map[string]T
	ok := d.report(d.decoder.Decode(codec.MapOf(codec.Field{Key: name, Pos: v.Pos, Value: v}), &named))
	return named[name], ok
}

func (d *document) has(keys ...string) bool { return d.root.At(keys...).Kind != codec.Null }

// pos returns the place of a nested key, or else of the innermost one on the way to it.
func (d *document) pos(keys ...string) codec.Pos {
	pos, v := codec.Pos{File: d.path}, d.root
	for _, key := range keys {
		at := slices.IndexFunc(v.Fields, func(f codec.Field) bool { return f.Key == key })
		if at < 0 {
			break
		}
		pos, v = v.Fields[at].Pos, v.Fields[at].Value
	}
	return pos
}

// report notes the problems in err, and returns whether there were none.
func (d *document) report(err error) bool {
	d.problems = append(d.problems, split(err)...)
	return err == nil
}

// reportAt is report for an error from elsewhere, whose every line gets a place and a prefix.
func (d *document) reportAt(pos codec.Pos, prefix string, err error) bool {
	for _, problem := range split(err) {
		at := pos
		if own, ok := problem.(*codec.Error); ok && d.holds(own.Pos) { //nolint:errorlint // A wrapper's own words must be kept.
			at, problem = own.Pos, own.Err
		}
		d.problemf(at, "%s%w", prefix, problem)
	}
	return err == nil
}

// holds reports whether a place is in the run file or in an override of it.
func (d *document) holds(pos codec.Pos) bool {
	return pos.File == d.path || strings.HasPrefix(pos.File, overridePrefix)
}

func (d *document) problemf(pos codec.Pos, format string, args ...any) {
	d.report(codec.Errorf(pos, format, args...))
}

func (d *document) missing(section, contents string) {
	if !d.misspelled {
		d.problemf(d.pos(section), "the file needs a %s section, %s", section, contents)
	}
}

func (d *document) warnf(pos codec.Pos, format string, args ...any) {
	d.notef(pos, "warning: "+format, args...)
}

// notef tells of a choice that the file left open.
func (d *document) notef(pos codec.Pos, format string, args ...any) {
	_, _ = fmt.Fprintf(d.options.progress(), "%v: %s\n", pos, fmt.Sprintf(format, args...))
}

// split takes apart what errors.Join put together.
func split(err error) []error {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || !strings.Contains(err.Error(), "\n") && len(joined.Unwrap()) != 1 {
		return []error{err}
	}
	var all []error
	for _, part := range joined.Unwrap() {
		all = append(all, split(part)...)
	}
	return all
}

// err returns the problems in the order of their lines.
func (d *document) err() error {
	line := func(problem error) int {
		if located, ok := errors.AsType[*codec.Error](problem); ok {
			return located.Pos.Line
		}
		return 0
	}
	slices.SortStableFunc(d.problems, func(a, b error) int { return cmp.Compare(line(a), line(b)) })
	said := map[string]bool{}
	d.problems = slices.DeleteFunc(d.problems, func(problem error) bool {
		repeated := said[problem.Error()]
		said[problem.Error()] = true
		return repeated
	})
	return errors.Join(d.problems...)
}

// errOrCancelled is err, unless the work was cancelled, which is then the cause of whatever failed.
func (d *document) errOrCancelled() error { return cmp.Or(d.ctx.Err(), d.err()) }

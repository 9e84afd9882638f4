// Package guard keeps panics, above all those of users' own code, from crossing the API.
package guard

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
)

// PanicError is a recovered panic.
type PanicError struct {
	Value string
	Site  string // file and line
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic at %s: %s", e.Site, e.Value) }

// Run calls f, and returns a panic as a *PanicError.
func Run(f func() error) (err error) {
	defer Recover(&err)
	return f()
}

type aborted struct{ error }

// Abort ends the nearest guarded call with err, from a place that cannot return one.
func Abort(err error) { panic(aborted{err}) }

// Recover stores a panic in *err as a *PanicError. It must be deferred.
func Recover(err *error) {
	switch r := recover().(type) {
	case nil:
	case aborted:
		*err = r.error
	default:
		*err = &PanicError{fmt.Sprint(r), site(func(frame runtime.Frame) bool {
			return !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "internal/")
		})}
	}
}

// Caller returns the file and line of the nearest call from outside Argali's own packages, or ""
// if that is not the program's doing.
func Caller() string {
	const module = "github.com/argali-ml/argali/"
	return site(func(frame runtime.Frame) bool {
		ours := strings.HasPrefix(frame.Function, module) && !strings.HasSuffix(frame.File, "_test.go")
		return !ours && !strings.HasPrefix(frame.Function, "runtime.")
	})
}

// site returns the place of the innermost accepted frame above the function that called site.
func site(accept func(runtime.Frame) bool) string {
	var stack [64]uintptr
	frames := runtime.CallersFrames(stack[:runtime.Callers(3, stack[:])])
	for {
		frame, more := frames.Next()
		if accept(frame) {
			return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
		}
		if !more {
			return ""
		}
	}
}

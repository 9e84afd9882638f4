// Package progress draws a one-line progress bar on a terminal, and nothing anywhere else.
package progress

import (
	"io"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/term"
)

const (
	interval     = 100 * time.Millisecond
	gaugeWidth   = 20
	defaultWidth = 80
)

type descriptor interface{ Fd() uintptr }

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(descriptor)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Options describe a Bar.
type Options struct {
	// Total is the amount of work in all, or 0 or less if that is not known.
	Total int64
	// Bytes says that work is counted in bytes, not steps.
	Bytes       bool
	Description string
}

// Bar shows a description, the work done, its rate and the time left. It redraws at most ten times a
// second, and allocates nothing in between. It is for one goroutine. A nil Bar is silent.
type Bar struct {
	out            io.Writer
	options        Options
	done           int64
	started, drawn time.Time
	closed         bool
	length         int // of the line on the screen
}

// New starts a bar on w. If w is not a terminal it returns nil, the silent Bar.
func New(w io.Writer, options Options) *Bar {
	if !IsTerminal(w) {
		return nil
	}
	return start(w, options)
}

func start(w io.Writer, options Options) *Bar {
	return &Bar{out: w, options: options, started: time.Now()}
}

// Due reports whether the next Add will redraw, so that a description is worded only when needed.
func (b *Bar) Due() bool { return b != nil && !b.closed && time.Since(b.drawn) >= interval }

// Describe changes the description from the next redraw on.
func (b *Bar) Describe(description string) {
	if b != nil {
		b.options.Description = description
	}
}

// Add counts n more steps or bytes as done.
func (b *Bar) Add(n int64) {
	if b == nil {
		return
	}
	if b.done += n; !b.Due() {
		return
	}
	b.drawn = time.Now()
	b.draw(fit(b.options.Description, b.options.status(b.done, b.drawn.Sub(b.started)), b.columns()-1))
}

// Clear takes the bar off the screen until the next Add, so that a line can be printed.
func (b *Bar) Clear() {
	if b != nil && b.length > 0 {
		b.draw("")
		b.drawn = time.Time{}
	}
}

// Close clears the bar for good.
func (b *Bar) Close() {
	if b != nil {
		b.Clear()
		b.closed = true
	}
}

// draw overwrites the line with no escape codes, which not every console knows.
func (b *Bar) draw(line string) {
	length := utf8.RuneCountInString(line)
	_, _ = io.WriteString(b.out, "\r"+line+strings.Repeat(" ", max(b.length-length, 0))+"\r") // the work goes on without its bar
	b.length = length
}

func (b *Bar) columns() int {
	if file, ok := b.out.(descriptor); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return defaultWidth
}

var gauge = regexp.MustCompile(` \|.*\|`)

// fit joins the two parts in at most width characters, giving up first the gauge and then the end
// of the description.
func fit(description, status string, width int) string {
	if utf8.RuneCountInString(description+" "+status) > width {
		status = gauge.ReplaceAllString(status, "")
	}
	description = clip(description, width-1-utf8.RuneCountInString(status))
	return clip(strings.TrimSpace(description+" "+status), width)
}

func clip(text string, width int) string {
	runes := []rune(text)
	return string(runes[:max(min(len(runes), width), 0)])
}

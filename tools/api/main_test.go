package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	public = `package a

import "m/internal/b"

type Kind = b.Kind

type Options struct {
	Size int
	_    struct{}
}

func Fit(Options) error { return nil }
`
	private = `package b

type Kind int

func (Kind) Bytes() int { return 4 }

type Hidden struct{ Field int }
`
)

func TestChanges(t *testing.T) {
	for _, c := range []struct{ name, from, to, checked, updated string }{
		{"an internal type", "Field int", "Other bool", "", ""},
		{"a new field", "Size int", "Size, Depth int", "Options.Depth: added", ""},
		{"a renamed field", "Size int", "Depth int", "Options.Size: removed", "would break"},
		{"a new parameter", "Fit(Options)", "Fit(Options, int)", "a.Fit: changed", "would break"},
		{"a method behind an alias", "Bytes()", "Bits()", "Kind.Bytes: removed", "would break"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			write := func(edit *strings.Replacer) {
				for name, text := range map[string]string{"go.mod": "module m\n", "a/a.go": public, "internal/b/b.go": private} {
					path := filepath.Join(dir, name)
					if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
						t.Fatal(err)
					}
					if err := os.WriteFile(path, []byte(edit.Replace(text)), 0o666); err != nil {
						t.Fatal(err)
					}
				}
			}
			want := func(update bool, phrase string) {
				err := check(dir, filepath.Join(dir, "baseline"), update)
				if (err == nil) != (phrase == "") || err != nil && !strings.Contains(err.Error(), phrase) {
					t.Fatalf("with update %t: got %v, want %q", update, err, phrase)
				}
			}
			write(strings.NewReplacer())
			want(true, "")
			write(strings.NewReplacer(c.from, c.to))
			want(false, c.checked)
			want(true, c.updated)
			want(false, c.updated)
		})
	}
}

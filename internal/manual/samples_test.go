package manual

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const alwaysGiven = "var ctx context.Context; var err error; var model *keras.Model"

var (
	packageClause = regexp.MustCompile(`(?m)^package (\w+)`)
	unused        = regexp.MustCompile(`imported (as \w+ )?and not used|declared and not used`)
)

// located returns code whose errors are reported at its place on the page.
func located(p passage) string { return fmt.Sprintf("\n//line %s:%d\n%s\n", p.page, p.line, p.text) }

// asDeclarations puts a fragment's statements into a function. They follow the last blank line up to which it
// parses as declarations.
func asDeclarations(fragment passage) string {
	paragraphs := strings.SplitAfter(fragment.text, "\n\n")
	var declarations string
	for count := len(paragraphs); count > 0 && declarations == ""; count-- {
		start := strings.Join(paragraphs[:count], "")
		if _, err := parser.ParseFile(token.NewFileSet(), "", "package p\n"+start, 0); err == nil {
			declarations = start
		}
	}
	statements := passage{fragment.page, fragment.line + strings.Count(declarations, "\n"), fragment.text[len(declarations):]}
	fragment.text = declarations
	return located(fragment) + "func _() {" + located(statements) + "}"
}

func (l *library) typeCheck(sources []string, allowUnused bool) (problems []string) {
	var files []*ast.File
	for _, source := range sources {
		file, err := parser.ParseFile(l.files, "", source, parser.SkipObjectResolution)
		if list, ok := errors.AsType[scanner.ErrorList](err); ok {
			return []string{list[0].Error()}
		}
		files = append(files, file)
	}
	config := types.Config{Importer: l, Error: func(err error) {
		if !allowUnused || !unused.MatchString(err.Error()) {
			problems = append(problems, err.Error())
		}
	}}
	_, _ = config.Check("sample", l.files, files, nil) // Error has had them all
	return problems
}

func (l *library) wrongSamples(p *page) (problems []string) {
	var fragments strings.Builder
	wholeFiles := map[string][]string{}
	for _, block := range p.blocks["go"] {
		if clause := packageClause.FindStringSubmatch(block.text); clause != nil {
			wholeFiles[clause[1]] = append(wholeFiles[clause[1]], located(block))
		} else {
			fragments.WriteString(asDeclarations(block))
		}
	}
	for _, sources := range wholeFiles {
		problems = append(problems, l.typeCheck(sources, false)...)
	}
	for _, given := range p.given {
		fragments.WriteString(located(given))
	}
	imports := `import ("` + strings.Join(slices.Concat(l.public, standard), `"; "`) + `")`
	return append(problems, l.typeCheck([]string{"package sample; " + imports + "; " + alwaysGiven + fragments.String()}, true)...)
}

func TestGoSamplesCompile(t *testing.T) {
	checkPages(t, loadLibrary(t).wrongSamples,
		fault{"Text\n'''go\ntype Row struct{}\n\nx := Row{}\nd := &layers.Dense{Unit: 1}\n'''", "faulty.md:6: unknown field Unit"},
		fault{"'''go\nx := keras.Input(\n'''", "faulty.md:3"},
		fault{"'''go\nerr = model.Save(path)\n'''", "faulty.md:2: undefined: path"},
		fault{"'''go\nerr = model.Save(path)\n'''\n<!-- given var path int -->", "cannot use path"},
		fault{"'''go\npackage main\n\nimport \"os\"\n'''", `faulty.md:4: "os" imported and not used`},
		fault{"'''go\npackage main\n\nvar _ = keras.Input\n'''", "undefined: keras"})
}

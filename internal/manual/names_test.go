package manual

import (
	"go/types"
	"regexp"
	"slices"
	"testing"

	kit "github.com/argali-ml/argali/internal/testkit"
)

// selector is an exported name of a package or a type, such as keras.Load or Model.Fit.
var selector = regexp.MustCompile(`(?:^|[^\w./-])(\w+)\.([A-Z]\w*)\b(?:[^.]|\.\w|$)`)

// owners maps the name of each public package, and of each type in one, to a test of whether it has a member.
// Types of different packages may share a name, and "model" stands for a Model.
func (l *library) owners() map[string][]func(member string) bool {
	owners := map[string][]func(string) bool{}
	for _, importPath := range l.public {
		pkg := kit.Must(l.Import(importPath))
		owners[pkg.Name()] = append(owners[pkg.Name()], func(member string) bool { return pkg.Scope().Lookup(member) != nil })
		for _, name := range pkg.Scope().Names() {
			if t, ok := pkg.Scope().Lookup(name).(*types.TypeName); ok && t.Exported() {
				owners[name] = append(owners[name], func(member string) bool {
					found, _, _ := types.LookupFieldOrMethod(t.Type(), true, pkg, member)
					return found != nil
				})
			}
		}
	}
	owners["model"] = owners["Model"]
	return owners
}

func TestNamesInTheTextExist(t *testing.T) {
	owners := loadLibrary(t).owners()
	checkPages(t, func(p *page) (problems []string) {
		for _, span := range p.inProse(codeSpan) {
			for _, match := range selector.FindAllStringSubmatch(span.text, -1) {
				candidates := owners[match[1]]
				if len(candidates) > 0 && !slices.ContainsFunc(candidates, func(has func(string) bool) bool { return has(match[2]) }) {
					problems = append(problems, span.problemf("there is no %s.%s", match[1], match[2]))
				}
			}
		}
		return problems
	},
		fault{"Call\n'keras.Open(path)'.", "faulty.md:2: there is no keras.Open"},
		fault{"Set 'FitOptions.Epoch'.", "there is no FitOptions.Epoch"},
		fault{"Call 'model.Train()'.", "there is no model.Train"})
}

package manual

import (
	"encoding/json"
	"io/fs"
	"strings"
	"testing"
)

func TestNoBlockEscapesTheChecks(t *testing.T) {
	checkPages(t, func(p *page) []string { return p.problems },
		fault{"'''\nx := 1\n'''", `faulty.md:2: the block's language is ""`},
		fault{"~~~yml\na: 1\n~~~", `language is "yml"`},
		fault{"'''go\nx := 1", "faulty.md:1: the block never ends"},
		fault{"Write\n\n    x := 1", "faulty.md:3: an indented block"})
}

func TestJSONParses(t *testing.T) {
	checkPages(t, func(p *page) (problems []string) {
		for _, block := range p.blocks["json"] {
			if !json.Valid([]byte(block.text)) {
				problems = append(problems, block.problemf("this is not JSON"))
			}
		}
		return problems
	}, fault{"'''json\n{a: 1}\n'''", "not JSON"})
}

func TestExcerptsStandInTheirFiles(t *testing.T) {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	checkPages(t, func(p *page) (problems []string) {
		for path, blocks := range p.excerpts {
			source, err := fs.ReadFile(repository, path)
			for _, block := range blocks {
				if err != nil {
					problems = append(problems, block.problemf("%v", err))
				} else if !strings.Contains(squeeze(string(source)), squeeze(block.text)) {
					problems = append(problems, block.problemf("%s does not have this text", path))
				}
			}
		}
		return problems
	}, fault{"<!-- excerpt of go.mod -->\n'''text\nmodule other\n'''", "faulty.md:3: go.mod does not have"})
}

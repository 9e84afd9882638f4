package manual

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	kit "github.com/argali-ml/argali/internal/testkit"
)

const root = "../.."

var repository = os.DirFS(root)

// A passage is a part of a page, from a line on.
type passage struct {
	page string
	line int
	text string
}

func (p passage) problemf(format string, args ...any) string {
	return fmt.Sprintf("%s:%d: %s", p.page, p.line, fmt.Sprintf(format, args...))
}

type page struct {
	path string
	// prose has the lines outside blocks and comments.
	prose []passage
	// blocks are by language, and excerpts by the file that they quote.
	blocks, excerpts map[string][]passage
	given            []passage
	problems         []string
}

var (
	languages     = []string{"go", "yaml", "sh", "json", "python", "text"}
	fence         = regexp.MustCompile("^[ >]*(```+|~~~+) *(.*)$")
	excerptMarker = regexp.MustCompile(`^<!-- excerpt of (\S+) -->$`)
	codeSpan      = regexp.MustCompile("`([^`]+)`")
)

func parsePage(path, text string) *page {
	p := &page{path: path, blocks: map[string][]passage{}, excerpts: map[string][]passage{}}
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	for i := 0; i < len(lines); i++ {
		here := passage{path, i + 1, lines[i]}
		opening := fence.FindStringSubmatch(here.text)
		switch {
		case opening != nil:
			length := slices.IndexFunc(lines[i+1:], func(line string) bool { return strings.TrimSpace(line) == opening[1] })
			if length < 0 {
				p.problems = append(p.problems, here.problemf("the block never ends"))
				return p
			}
			p.addBlock(passage{path, i + 2, strings.Join(lines[i+1:i+1+length], "\n")}, opening[2], lines[max(i-1, 0)])
			i += length + 1
		case strings.HasPrefix(here.text, "<!-- given"):
			here.text, _, _ = strings.Cut(strings.TrimPrefix(strings.Join(lines[i:], "\n"), "<!-- given"), "-->")
			p.given = append(p.given, here)
			i += strings.Count(here.text, "\n")
		case i > 0 && lines[i-1] == "" && (strings.HasPrefix(here.text, "    ") || strings.HasPrefix(here.text, "\t")):
			p.problems = append(p.problems, here.problemf("an indented block cannot be checked; fence it"))
		default:
			p.prose = append(p.prose, here)
		}
	}
	return p
}

func (p *page) addBlock(block passage, language, lineBefore string) {
	if !slices.Contains(languages, language) {
		p.problems = append(p.problems, block.problemf("the block's language is %q, and must be one of %s", language, languages))
	} else if marker := excerptMarker.FindStringSubmatch(lineBefore); marker != nil {
		p.excerpts[marker[1]] = append(p.excerpts[marker[1]], block)
	} else {
		p.blocks[language] = append(p.blocks[language], block)
	}
}

// inProse returns the first group of each match in the lines of the text.
func (p *page) inProse(pattern *regexp.Regexp) (found []passage) {
	for _, line := range p.prose {
		for _, match := range pattern.FindAllStringSubmatch(line.text, -1) {
			found = append(found, passage{line.page, line.line, match[1]})
		}
	}
	return found
}

func readPage(path string) *page {
	return parsePage(path, string(kit.Must(fs.ReadFile(repository, path))))
}

func allPages() (pages []*page) {
	for _, pattern := range []string{"*.md", "docs/*.md", "configs/*.md", "examples/*.md", "examples/*/*.md", "tools/*/*.md"} {
		for _, path := range kit.Must(fs.Glob(repository, pattern)) {
			pages = append(pages, readPage(path))
		}
	}
	return pages
}

// A fault is a page with one mistake, and a part of what a check must say about it.
type fault struct{ page, message string }

// checkPages applies a check to the manual, which must pass, and to faulty pages, which must not.
func checkPages(t *testing.T, check func(*page) []string, faults ...fault) {
	t.Helper()
	pages := allPages()
	if len(pages) == 0 {
		t.Fatal("there are no pages")
	}
	for _, p := range pages {
		for _, problem := range check(p) {
			t.Error(problem)
		}
	}
	for _, f := range faults {
		text := strings.ReplaceAll(f.page, "'", "`")
		if got := strings.Join(check(parsePage("docs/faulty.md", text)), "\n"); !strings.Contains(got, f.message) {
			t.Errorf("the page\n%s\ngives %q, want %q", text, got, f.message)
		}
	}
}

package manual

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	kit "github.com/argali-ml/argali/internal/testkit"
)

var (
	linkTarget  = regexp.MustCompile(`(?:\]\(|^\[[^\]]+\]: +)([^)\s]+)`)
	heading     = regexp.MustCompile(`^#+ +(.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// anchors returns the names that GitHub gives to a page's headings.
func (p *page) anchors() map[string]bool {
	names, seen := map[string]bool{}, map[string]int{}
	for _, title := range p.inProse(heading) {
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title.text), ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprintf("%s-%d", name, seen[name]-1)
		}
		names[name] = true
	}
	return names
}

// links returns the targets of the relative links.
func (p *page) links() (targets []passage) {
	var withoutCode page
	for _, line := range p.prose {
		line.text = codeSpan.ReplaceAllString(line.text, "code")
		withoutCode.prose = append(withoutCode.prose, line)
	}
	for _, link := range withoutCode.inProse(linkTarget) {
		if !strings.Contains(link.text, "://") {
			targets = append(targets, link)
		}
	}
	return targets
}

func brokenLinks(p *page) (problems []string) {
	for _, link := range p.links() {
		file, anchor, _ := strings.Cut(link.text, "#")
		target := p
		if file != "" {
			file = path.Join(path.Dir(p.path), file)
			if _, err := fs.Stat(repository, file); err != nil {
				problems = append(problems, link.problemf("there is no file %s", file))
				continue
			}
			if anchor != "" {
				target = readPage(file)
			}
		}
		if anchor != "" && !target.anchors()[anchor] {
			problems = append(problems, link.problemf("%s has no heading #%s", target.path, anchor))
		}
	}
	return problems
}

func TestLinksLeadSomewhere(t *testing.T) {
	checkPages(t, brokenLinks,
		fault{"See\n['this'](absent.md).", "faulty.md:2: there is no file docs/absent.md"},
		fault{"[this](../README.md#absent)", "README.md has no heading #absent"},
		fault{"# Here\n[here](#here), [there](#there)", "has no heading #there"})
}

func TestTheREADMELeadsToEveryPage(t *testing.T) {
	links := readPage("README.md").links()
	for _, file := range kit.Must(fs.Glob(repository, "docs/*.md")) {
		if !slices.ContainsFunc(links, func(link passage) bool { return link.text == file }) {
			t.Errorf("README.md has no link to %s", file)
		}
	}
}

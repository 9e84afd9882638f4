package manual

import (
	"context"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/argali-ml/argali/run/cli"
)

var (
	// invocation is the command, where it is run and not built or fetched, up to the end of a shell command.
	invocation = regexp.MustCompile(`(?:^|[;&|(] *|^mpirun .* )(?:\./|/opt/)?argali +([a-z][^|;&#)]*)`)
	longFlag   = regexp.MustCompile(`(?:^| )(--[a-z][a-z-]*)`)
)

func (p *page) commandLines() []passage {
	lines := p.inProse(codeSpan)
	for _, block := range p.blocks["sh"] {
		var pending string
		for i, line := range strings.Split(block.text, "\n") {
			if start, continued := strings.CutSuffix(line, `\`); continued {
				pending += start
				continue
			}
			lines, pending = append(lines, passage{p.path, block.line + i, pending + line}), ""
		}
	}
	return lines
}

func wrongCommands(ctx context.Context, p *page) (problems []string) {
	for _, line := range p.commandLines() {
		for _, match := range invocation.FindAllStringSubmatch(line.text, -1) {
			name, args, _ := strings.Cut(match[1], " ")
			var help strings.Builder
			cli.Run(ctx, []string{name, "--help"}, &help, io.Discard)
			if !strings.Contains(help.String(), "\n  argali "+name+" ") {
				problems = append(problems, line.problemf("argali has no command %q", name))
				continue
			}
			for _, flag := range longFlag.FindAllStringSubmatch(args, -1) {
				if !strings.Contains(help.String(), " "+flag[1]+" ") {
					problems = append(problems, line.problemf("argali %s has no flag %s", name, flag[1]))
				}
			}
		}
	}
	return problems
}

func TestCommandsAndFlagsExist(t *testing.T) {
	checkPages(t, func(p *page) []string { return wrongCommands(t.Context(), p) },
		fault{"Run 'argali fit run.yaml'.", `faulty.md:1: argali has no command "fit"`},
		fault{"'''sh\ncd runs\nmpirun -np 2 ./argali train run.yaml --json\n'''", "faulty.md:3: argali train has no flag --json"},
		fault{"'''sh\nargali predict a b \\\n  --ou c\n'''", "has no flag --ou"})
}

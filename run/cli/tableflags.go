package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/run"
	"github.com/argali-ml/argali/run/internal/rundoor"
)

// tableFlags say how to read a table. They are the keys of a run file's csv source.
type tableFlags struct {
	flags *pflag.FlagSet
	given data.CSVOptions
	strip []string
	like  string
}

// addTo adds the flags to a command, which needs the right answers or does not.
func (t *tableFlags) addTo(c *cobra.Command, targets bool) {
	f, o := pflag.NewFlagSet("table", pflag.ContinueOnError), &t.given
	f.StringVar(&t.like, "like", "", "read a CSV file with the options that this `RUN.yaml` validates or trains with")
	f.StringVar(&o.Target, "target", "", "the `column` with the right answers (default the one that the model was trained on)")
	f.StringSliceVar(&o.Select, "select", nil, "the `columns` that make up the model's only input, in order")
	f.StringSliceVar(&o.Drop, "drop", nil, "the `columns` to leave out of the model's only input")
	if targets {
		f.BoolVar(&o.SkipMissingTarget, "skip-missing-target", false, "leave out the rows that have no target")
	}
	f.StringVar(&o.Encoding, "encoding", "", "the `name` of the text's encoding, such as windows-1250")
	f.StringSliceVar(&o.Names, "names", nil, "all `columns` of a CSV file that has no header")
	f.IntVar(&o.SkipRows, "skip-rows", 0, "lines to pass over at the top of a CSV file")
	f.StringVar(&o.Delimiter, "delimiter", "", "the `character` between cells, or \\t")
	f.BoolVar(&o.NoQuotes, "no-quotes", false, "read the double quote as an ordinary character")
	f.StringVar(&o.DecimalMark, "decimal-mark", "", "the `character` before decimals, a point or a comma")
	f.StringSliceVar(&o.Missing, "missing", nil, "the `cells` that stand for no value")
	f.StringArrayVar(&t.strip, "strip", nil, "`COLUMN=TEXT` removes a text from the end or start of a column's cells; may be repeated")
	t.flags = f
	c.Flags().AddFlagSet(f)
	completeFlag(c, "like", files(endingsOf(runFile)...))
}

// refuse reports a flag that was given, and is not among those that a kind of data has a use for.
func (t *tableFlags) refuse(kind string, useful ...string) (err error) {
	t.flags.VisitAll(func(f *pflag.Flag) {
		if f.Changed && !slices.Contains(useful, f.Name) {
			err = misusef("--%s has no meaning for %s", f.Name, kind)
		}
	})
	return err
}

// columns returns those that --target, --drop and --strip name.
func (t *tableFlags) columns() []string {
	names := append([]string{t.given.Target}, t.given.Drop...)
	for _, entry := range t.strip {
		column, _, _ := strings.Cut(entry, "=")
		names = append(names, column)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// checkSyntax refuses the values that suit no file. Package data looks at its options before the path.
func checkSyntax(g data.CSVOptions) error {
	err := data.CSV[data.Example]("", data.CSVOptions{Delimiter: g.Delimiter, DecimalMark: g.DecimalMark, SkipRows: g.SkipRows, Names: g.Names}).Err()
	if cause, ofOptions := strings.CutPrefix(fmt.Sprint(err), "data: CSV: "); ofOptions {
		return misusef("%s", cause)
	}
	return nil
}

// options returns those of the run file in --like, if any, with the other flags in their place.
func (t *tableFlags) options(c *cobra.Command, set []string) (o data.CSVOptions, err error) {
	if t.like != "" {
		if o, err = rundoor.Open[run.Options]().CSVOptions(c.Context(), t.like, run.Options{Set: set}); err != nil {
			return o, err
		}
	}
	g := t.given
	g.Delimiter = strings.ReplaceAll(g.Delimiter, `\t`, "\t")
	if err := checkSyntax(g); err != nil {
		return o, err
	}
	o.Target, o.Encoding, o.DecimalMark = cmp.Or(g.Target, o.Target), cmp.Or(g.Encoding, o.Encoding), cmp.Or(g.DecimalMark, o.DecimalMark)
	o.Delimiter = cmp.Or(g.Delimiter, o.Delimiter)
	for name, override := range map[string]func(){
		"select": func() { o.Select = g.Select }, "drop": func() { o.Drop = g.Drop }, "names": func() { o.Names = g.Names },
		"missing": func() { o.Missing = g.Missing }, "skip-rows": func() { o.SkipRows = g.SkipRows },
		"no-quotes": func() { o.NoQuotes = g.NoQuotes }, "skip-missing-target": func() { o.SkipMissingTarget = g.SkipMissingTarget },
	} {
		if t.flags.Changed(name) {
			override()
		}
	}
	strip := map[string]string{}
	maps.Copy(strip, o.Strip)
	for _, entry := range t.strip {
		column, text, found := strings.Cut(entry, "=")
		if !found {
			return o, misusef("--strip needs a column and a text, as in price=$, not %q", entry)
		}
		strip[column] = text
	}
	o.Strip = strip
	return o, nil
}

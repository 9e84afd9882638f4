package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/argali-ml/argali/internal/codec"
)

// usageError is a mistake on the command line.
type usageError struct{ error }

func misusef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func refuseUnknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, c := range root.Commands() {
		if !c.Hidden {
			names = append(names, c.Name())
		}
	}
	return misusef("unknown command %q%s", args[0], codec.Suggest(args[0], names))
}

func refuseUnknownTopic(help *cobra.Command, args []string) error {
	switch topic, rest, _ := help.Root().Find(args); {
	case len(rest) == 0:
		return nil
	case topic.HasParent():
		return misusef("unexpected argument %q; usage: %s", rest[0], help.UseLine())
	}
	return refuseUnknownCommand(help.Root(), args)
}

func explainFlagError(c *cobra.Command, err error) error {
	invalid, _ := errors.AsType[*pflag.InvalidValueError](err)
	if number, ok := errors.AsType[*strconv.NumError](err); ok && invalid != nil {
		want := "a whole number"
		if invalid.GetFlag().Value.Type() == "bool" {
			want = "true or false"
		} else if errors.Is(number, strconv.ErrRange) || strings.HasPrefix(number.Num, "-") {
			return misusef("--%s cannot be %s: that is out of range", invalid.GetFlag().Name, number.Num)
		}
		return misusef("--%s must be %s, not %q", invalid.GetFlag().Name, want, number.Num)
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usageError{err}
	}
	if misspelled := refuseUnknownCommand(c, c.Flags().Args()); misspelled != nil && !c.HasParent() {
		return misspelled
	}
	var names []string
	c.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	return misusef("%w%s", err, codec.Suggest("--"+unknown.GetSpecifiedName(), names))
}

// takes requires the arguments that a command's Use line names.
func takes(c *cobra.Command, args []string) error {
	want := strings.Fields(c.Use)[1:]
	switch empty := slices.Index(args, ""); {
	case len(args) < len(want):
		return misusef("missing %s; usage: %s", strings.Join(want[len(args):], " and "), c.UseLine())
	case len(args) > len(want):
		return misusef("unexpected argument %q; usage: %s", args[len(want)], c.UseLine())
	case empty >= 0:
		return misusef("the argument for %s is empty; usage: %s", want[empty], c.UseLine())
	}
	return nil
}

// refuseEmptyFlags keeps an unset variable in a script, as in --out "$FILE", from standing for the default.
func refuseEmptyFlags(c *cobra.Command, _ []string) (err error) {
	c.Flags().Visit(func(f *pflag.Flag) {
		if list, isList := f.Value.(pflag.SliceValue); f.Value.String() == "" || isList && len(list.GetSlice()) == 0 {
			err = misusef("--%s is empty; give it a value, or leave it out", f.Name)
		}
	})
	return err
}

package catalogue

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/codec"
	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/internal/wiring"
	"github.com/argali-ml/argali/keras"
	_ "github.com/argali-ml/argali/keras/callbacks"
)

var update = flag.Bool("update", false, "rewrite docs/catalogue.md")

type kind struct {
	module, folder string
	classes        []codec.Class
}

func kinds() []kind {
	return []kind{
		{"layers", "layers", codec.Classes[engine.Layer]()},
		{"losses", "keras/losses", codec.Classes[engine.Loss]()},
		{"metrics", "keras/metrics", codec.Classes[engine.Metric]()},
		{"optimizers", "optimizers", codec.Classes[engine.Optimizer]()},
		{"optimizers.schedules", "optimizers/schedules", codec.Classes[engine.Schedule]()},
		{"initializers", "initializers", codec.Classes[engine.Initializer]()},
		{"regularizers", "layers/regularizers", codec.Classes[engine.Regularizer]()},
		{"constraints", "layers/constraints", codec.Classes[engine.Constraint]()},
		{"callbacks", "keras/callbacks", codec.Classes[keras.Callback]()},
	}
}

// elsewhere says what does the job of a class that the registry lacks.
var elsewhere = map[string]string{
	"layers/InputLayer":        "as `keras.Input`",
	"metrics/Mean":             "as `Step.Log`, in a custom step",
	"metrics/Sum":              "no; a metric of your own can be an `engine.Summarizer`",
	"callbacks/History":        "as the result of `Fit`",
	"callbacks/ProgbarLogger":  "as `FitOptions.Progress`",
	"callbacks/CallbackList":   "as `FitOptions.Callbacks`",
	"callbacks/LambdaCallback": "as `callbacks.Func`",
}

// signatures maps "layers/Dense" to its arguments and their defaults in Keras.
func signatures() codec.Value {
	return kit.Must(codec.ParseJSON("keras.json", kit.Must(os.ReadFile("testdata/keras.json"))))
}

func argument(class codec.Class, key string) (codec.Argument, bool) {
	arguments := class.Arguments()
	at := slices.IndexFunc(arguments, func(a codec.Argument) bool { return a.Key == key })
	if at < 0 {
		return codec.Argument{}, false
	}
	return arguments[at], true
}

// plain reduces a size that is the same on all axes to one number.
func plain(v codec.Value) codec.Value {
	if v.Kind == codec.List && len(v.Items) > 0 && !slices.ContainsFunc(v.Items, func(item codec.Value) bool { return !item.Equal(v.Items[0]) }) {
		return plain(v.Items[0])
	}
	return v
}

// resolvedNones are the defaults that Keras's signatures give as None and its constructors then fill in.
var resolvedNones = map[string][]string{
	"data_format": {`"channels_last"`},
	"activation":  {`"linear"`},
}

func TestArgumentsAreThoseOfKeras(t *testing.T) {
	all, checked := signatures(), 0
	for _, k := range kinds() {
		for _, class := range k.classes {
			for _, want := range all.At(k.module + "/" + class.Name).Fields {
				checked++
				got, found := argument(class, want.Key)
				ours, theirs := string(plain(got.Default).JSON()), plain(want.Value)
				switch {
				case want.Key == "dtype", class.Name == "Lambda", class.Name == "LearningRateScheduler" && want.Key == "schedule": // these describe Python code
				case !found:
					t.Errorf("%s lacks the argument %s", class.Name, want.Key)
				case got.Ignored, theirs.Text == "<required>", plain(got.Default).Equal(theirs), strings.EqualFold(ours, string(theirs.JSON())):
				case theirs.Kind == codec.Null && want.Key == "name" && got.Default.Text == wiring.SnakeCase(class.Name):
				case theirs.Kind == codec.Null && (slices.Contains([]string{`""`, "0", "0.0", "false", "[]"}, ours) || slices.Contains(resolvedNones[want.Key], ours)):
				default:
					t.Errorf("%s: the default of %s is %s, but %s in Keras", class.Name, want.Key, ours, theirs.JSON())
				}
			}
		}
	}
	if checked < 1000 {
		t.Errorf("only %d arguments were compared", checked)
	}
}

func TestTheCatalogueIsCurrent(t *testing.T) {
	const file = "../../docs/catalogue.md"
	want := render(signatures())
	if *update {
		kit.Check(t, os.WriteFile(file, []byte(want), 0o644))
	}
	if strings.ReplaceAll(string(kit.Must(os.ReadFile(file))), "\r\n", "\n") != want {
		t.Error("docs/catalogue.md is out of date; run this test with -update")
	}
}

const preface = `# What Keras has, and what Argali has

This page is generated from the registry by ` + "`go test ./internal/catalogue -update`" + `, against Keras 3.15.1.
A class takes all of Keras's arguments, with the same defaults. Those listed beside it are accepted only at the
value shown, and are otherwise refused by name, as is any dtype policy but float32.
`

func render(all codec.Value) string {
	var page strings.Builder
	page.WriteString(preface)
	for _, k := range kinds() {
		var rows, replaced, missing []string
		for _, entry := range all.Fields {
			name, ofKind := strings.CutPrefix(entry.Key, k.module+"/")
			switch {
			case !ofKind || slices.ContainsFunc(k.classes, func(c codec.Class) bool { return c.Name == name }):
			case elsewhere[entry.Key] != "":
				replaced = append(replaced, fmt.Sprintf("| %s | %s |\n", name, elsewhere[entry.Key]))
			default:
				missing = append(missing, name)
			}
		}
		var whole, ours []string
		for _, class := range k.classes {
			var fixed []string
			for _, a := range class.Arguments() {
				if _, theirs := all.At(k.module + "/" + class.Name).Get(a.Key); a.Fixed && theirs && a.Key != "dtype" {
					fixed = append(fixed, fmt.Sprintf("`%s: %s`", a.Key, a.Default.JSON()))
				}
			}
			switch {
			case class.Module == "":
				ours = append(ours, class.Name)
			case fixed == nil:
				whole = append(whole, class.Name)
			default:
				rows = append(rows, fmt.Sprintf("| %s | only with %s |\n", class.Name, strings.Join(fixed, ", ")))
			}
		}
		row := func(names []string, status string) string {
			if names == nil {
				return ""
			}
			return fmt.Sprintf("| %s | %s |\n", strings.Join(names, ", "), status)
		}
		fmt.Fprintf(&page, "\n## keras.%s: package `%s`\n\n| Classes | In Argali |\n|---|---|\n", k.module, k.folder)
		page.WriteString(row(whole, "yes") + strings.Join(slices.Concat(rows, replaced), "") + row(ours, "yes; Keras lacks them") + row(missing, "no"))
	}
	return page.String()
}

package callbacks_test

import (
	"os"
	"path/filepath"
	"testing"

	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/keras/callbacks"
)

func TestAResumeRemovesNoRowOfAFileThatIsAppendedTo(t *testing.T) {
	const header, first, second, third = "epoch,loss,val_loss\r\n", "0,0.5,NA\r\n", "1,0.25,NA\r\n", "2,0.125,NA\r\n"
	const foreign = "0,9.0,NA\r\n"
	for name, c := range map[string]struct{ found, want string }{
		"as it was left":      {header + first, header + first + second + third},
		"past the checkpoint": {header + first + second, header + first + second + third},
		"in the middle":       {header + first + second[:4], header + first + second + third},
		"cut":                 {header[:7], header + first + second + third},
		"with another's rows": {header + first + foreign, header + first + foreign + second + third},
		"with those later":    {header + first + second + foreign, header + first + second + foreign + third},
		"another file":        {header + foreign + foreign, header + foreign + foreign + second + third},
	} {
		t.Run(name, func(t *testing.T) {
			output, train := t.TempDir(), noise(1).Batch(1)
			options := func() keras.FitOptions {
				// The wrapper hides Check, which asks for the columns of the logs that scripted replaces.
				logger := struct{ keras.Resumable }{&callbacks.CSVLogger{Append: true}}
				return silently(3, output, scripted("loss", 0.5, 0.25, 0.125), &callbacks.BackupAndRestore{}, logger)
			}
			wantCrash(t, plainModel(), train, options(), 1)
			kit.Check(t, os.WriteFile(filepath.Join(output, "training.csv"), []byte(c.found), 0o666))
			kit.Must(plainModel().Fit(t.Context(), train, options()))
			if got := textOf(output, "training.csv"); got != c.want {
				t.Errorf("got  %q\nwant %q", got, c.want)
			}
		})
	}
}

func TestTheBestFileOutlastsANewCallbackBeforeIt(t *testing.T) {
	output, train := t.TempDir(), noise(1).Batch(1)
	options := func(savers ...keras.Callback) keras.FitOptions {
		o := silently(5, output, scripted("val_loss", 5, 1, 4, 3, 2), &callbacks.BackupAndRestore{})
		o.Validation, o.Callbacks = train, append(o.Callbacks, savers...)
		return o
	}
	wantCrash(t, plainModel(), train, options(&callbacks.ModelCheckpoint{SaveBestOnly: true}), 2)
	kit.Must(plainModel().Fit(t.Context(), train, options(&callbacks.ModelCheckpoint{}, &callbacks.ModelCheckpoint{SaveBestOnly: true})))
	if best := kit.Must(keras.Load(filepath.Join(output, "best.keras"), keras.LoadOptions{})); epochOf(best) != 1 {
		t.Errorf("the best file is of epoch %d", epochOf(best)+1)
	}
}

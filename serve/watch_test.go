package serve

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/argali-ml/argali/export"
	"github.com/argali-ml/argali/internal/format/savedmodel"
	kit "github.com/argali-ml/argali/internal/testkit"
)

func pass(polls time.Duration) {
	time.Sleep(polls * pollInterval)
	synctest.Wait()
}

func TestAReplacedFileIsServedAndABrokenOneReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "net.keras")
		kit.Check(t, scaling(3).Save(path))
		second := kit.Must(os.ReadFile(path))
		kit.Check(t, scaling(2).Save(path))
		logFile := kit.Must(os.Create(filepath.Join(t.TempDir(), "log")))
		defer func() { _ = logFile.Close() }()
		h := kit.Must(Open(t.Context(), path, Options{Predictor: oneThread, Logger: slog.New(slog.NewTextHandler(logFile, nil))}))
		expect := func(answer string, reloads, reports int, stale bool) {
			t.Helper()
			wantAnswer(t, ask(h, "/v1/models/net/versions/1:predict", `{"inputs": [[1]]}`), `200 {"outputs":[[`+answer+`]]}`)
			status, log := ask(h, "/v1/models/net", ""), string(kit.Must(os.ReadFile(logFile.Name())))
			if strings.Count(log, "reloaded") != reloads || strings.Count(log, "kept the old") != reports || strings.Contains(status, "could not") != stale {
				t.Errorf("the status is %s, and the log:\n%s", status, log)
			}
		}
		pass(3)
		expect("2.0", 0, 0, false)
		for _, part := range []int{0, 100, len(second) - 1} {
			kit.Check(t, os.WriteFile(path, second[:part], 0o666))
			pass(1)
			expect("2.0", 0, 0, false)
		}
		pass(5)
		expect("2.0", 0, 1, true)
		kit.Check(t, os.WriteFile(path, second, 0o666))
		pass(3)
		expect("3.0", 1, 1, false)
		kit.Check(t, os.Remove(path))
		pass(5)
		expect("3.0", 1, 2, true)
		kit.Check(t, scaling(4).Save(path))
		pass(1)
		expect("4.0", 2, 2, false)
	})
}

func TestTheHighestNumberedExportIsServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := t.TempDir()
		publish := func(name string, factor float64) {
			kit.Check(t, export.SavedModel(scaling(factor), filepath.Join(folder, name), export.SavedModelOptions{}))
		}
		publish("9", 2)
		kit.Check(t, os.WriteFile(filepath.Join(folder, "2026"), nil, 0o666)) // a file is no version
		h := kit.Must(Open(t.Context(), folder, Options{Name: "net", Predictor: oneThread, Logger: slog.New(slog.DiscardHandler)}))
		predict := func(version string) string {
			return ask(h, "/v1/models/net/versions/"+version+":predict", `{"inputs": [[1]]}`)
		}
		wantAnswer(t, predict("9"), `200 {"outputs":[[2.0]]}`)
		publish("010", 3)
		pass(1)
		wantAnswer(t, predict("10"), `200 {"outputs":[[3.0]]}`)
		wantFailure(t, predict("9"), 404, "Specific(net, 9)")
		kit.Check(t, os.RemoveAll(filepath.Join(folder, "010")))
		pass(1)
		wantAnswer(t, predict("9"), `200 {"outputs":[[2.0]]}`)
	})
}

func TestABrokenVersionIsPassedOverAtTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := t.TempDir()
		version := func(name string) string { return filepath.Join(folder, name) }
		kit.Check(t, errors.Join(os.Mkdir(version("10"), 0o777), os.Mkdir(version("11"), 0o777)))
		kit.Check(t, os.WriteFile(filepath.Join(version("10"), "model.keras"), []byte("half"), 0o666))
		var log strings.Builder
		options := Options{Name: "net", Predictor: oneThread, Logger: slog.New(slog.NewTextHandler(&log, nil))}
		_, err := Open(t.Context(), folder, options)
		kit.WantError(t, err, version("10"), version("11"))

		for name, factor := range map[string]float64{"8": 5, "9": 2} {
			kit.Check(t, export.SavedModel(scaling(factor), version(name), export.SavedModelOptions{}))
		}
		h := kit.Must(Open(t.Context(), folder, options))
		pass(3)
		wantAnswer(t, ask(h, "/v1/models/net/versions/9:predict", `{"inputs": [[1]]}`), `200 {"outputs":[[2.0]]}`)
		if status := ask(h, "/v1/models/net", ""); strings.Count(log.String(), "level=ERROR") != 2 || !strings.Contains(status, "could not") {
			t.Errorf("the status is %s, and the log:\n%s", status, &log)
		}
		kit.Check(t, scaling(3).Save(filepath.Join(version("11"), "model.keras")))
		pass(1)
		wantAnswer(t, ask(h, "/v1/models/net/versions/11:predict", `{"inputs": [[1]]}`), `200 {"outputs":[[3.0]]}`)
	})
}

func TestAVersionThatArrivesSlowlyIsServedInTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := t.TempDir()
		graph, aside := filepath.Join(folder, "2", savedmodel.GraphFile), filepath.Join(t.TempDir(), "graph")
		for name, factor := range map[string]float64{"1": 2, "2": 3} {
			kit.Check(t, export.SavedModel(scaling(factor), filepath.Join(folder, name), export.SavedModelOptions{}))
		}
		kit.Check(t, os.Rename(graph, aside))
		var log strings.Builder
		h := kit.Must(Open(t.Context(), folder, Options{Name: "net", Predictor: oneThread, Logger: slog.New(slog.NewTextHandler(&log, nil))}))
		pass(3 * retryPolls)
		wantAnswer(t, ask(h, "/v1/models/net:predict", `{"inputs": [[1]]}`), `200 {"outputs":[[2.0]]}`)
		kit.Check(t, os.Rename(aside, graph))
		pass(retryPolls)
		wantAnswer(t, ask(h, "/v1/models/net:predict", `{"inputs": [[1]]}`), `200 {"outputs":[[3.0]]}`)
		if status := ask(h, "/v1/models/net", ""); strings.Count(log.String(), "level=ERROR") != 1 || strings.Contains(status, "could not") {
			t.Errorf("the status is %s, and the log:\n%s", status, &log)
		}
	})
}

func TestWhatIsNilIsRefused(t *testing.T) {
	var none context.Context
	_, err := Open(none, t.TempDir(), Options{})
	kit.WantError(t, err, "nil context")
	h, answer := kit.Must(New(scaling(2), Options{Predictor: oneThread})), httptest.NewRecorder()
	h.ServeHTTP(answer, kit.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, "/v1/models/model:predict", nil)))
	if name := (*Handler)(nil).Name(); answer.Code != http.StatusBadRequest || name != "" {
		t.Errorf("no body gets status %d, and no handler is called %q", answer.Code, name)
	}
}

func TestAnOutputFolderStandsForItsModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := filepath.Join(t.TempDir(), "net")
		kit.Check(t, os.MkdirAll(filepath.Join(folder, "7"), 0o777)) // a callback's, and no version
		kit.Check(t, scaling(2).Save(filepath.Join(folder, "model.keras")))
		h := kit.Must(Open(t.Context(), folder, Options{Predictor: oneThread, Logger: slog.New(slog.DiscardHandler)}))
		wantAnswer(t, ask(h, "/v1/models/net/versions/1:predict", `{"inputs": [[1]]}`), `200 {"outputs":[[2.0]]}`)
		kit.Check(t, scaling(3).Save(filepath.Join(folder, "model.keras")))
		pass(1)
		wantAnswer(t, ask(h, "/v1/models/net/versions/1:predict", `{"inputs": [[1]]}`), `200 {"outputs":[[3.0]]}`)
	})
}

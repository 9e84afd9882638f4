package run_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"testing"

	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/run"
)

func TestAModelFromAURLIsCheckedCachedAndSavedWhole(t *testing.T) {
	workspace(t)
	for _, variable := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, t.TempDir())
	}
	saved := weightsOf(t, must(train(t, plain).Model.Layer("hidden")))
	server := httptest.NewServer(http.FileServer(http.Dir("out")))
	defer server.Close()
	address, sum := server.URL+"/model.keras", fmt.Sprintf("%x", sha256.Sum256(must(os.ReadFile("out/model.keras"))))
	base := func(keys string) string {
		return "model.layers.0={name: base, outputs: hidden, trainable: false, " + keys + "}"
	}

	wantLines(t, run.Check(t.Context(), "run.yaml", quiet(base("from: '"+address+"'"))), address+" needs its sha256")
	wantLines(t, run.Check(t.Context(), "run.yaml", quiet(base("from: rows.npz, sha256: "+sum))), "rows.npz: the file's SHA-256 must be "+sum)
	wantLines(t, run.Check(t.Context(), "run.yaml", quiet("model.sha256="+sum)), "cannot have sha256")

	train(t, plain, base("from: '"+address+"', sha256: "+sum), "output=tuned")
	server.Close()
	check(t, os.RemoveAll("out"))
	if got := weightsOf(t, must(must(keras.Load("tuned/model.keras", keras.LoadOptions{})).Layer("base"))); !slices.Equal(got, saved) {
		t.Errorf("the saved base has the weights %v, not %v", got, saved)
	}
	check(t, run.Check(t.Context(), "tuned/resolved.yaml", quiet()))
}

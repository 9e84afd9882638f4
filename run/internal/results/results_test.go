package results

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/engine"
)

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func compact(json []byte) string { return strings.ReplaceAll(string(json), " ", "") }

func TestJSONIsWhatPythonWrites(t *testing.T) {
	logs := map[string]float64{"loss": math.NaN(), "top[3]": math.Inf(-1), "one[0]": 1}
	for i := range 11 {
		logs[fmt.Sprintf("f1[%d]", i)] = float64(i)
	}
	wantText(t, compact(LogsJSON(logs)), `{"f1":[0.0,1.0,2.0,3.0,4.0,5.0,6.0,7.0,8.0,9.0,10.0],"loss":NaN,"one":[1.0],"top[3]":-Infinity}`+"\n")

	history := map[string][]float64{"f1[0]": {0.5, 0.25}, "f1[1]": {1, 0}, "loss": {math.Inf(1), 2}, "val_loss": {3}}
	wantText(t, compact(HistoryJSON(history)), `{"f1":[[0.5,1.0],[0.25,0.0]],"loss":[Infinity,2.0],"val_loss":[3.0]}`+"\n")
}

func column[T engine.Element](t *testing.T, name string, values []T, shape ...int) data.Column {
	t.Helper()
	a, err := engine.NewArray(values, shape...)
	if err != nil {
		t.Fatal(err)
	}
	return data.Column{Name: name, Values: a}
}

func TestCSVHasAColumnForEachValueOfARow(t *testing.T) {
	var out strings.Builder
	if err := WriteCSV(&out, []data.Column{
		column(t, "p", []float32{0.1, -2e-9}, 2, 1),
		column(t, "grid", []int32{1, 2, 3, 4, 5, 6, 7, 8}, 2, 2, 2),
		column(t, "ok", []bool{true, false}),
		column(t, "text", []string{"=1+1", "a,b"}),
	}); err != nil {
		t.Fatal(err)
	}
	wantText(t, out.String(), "p,grid_0_0,grid_0_1,grid_1_0,grid_1_1,ok,text\n0.1,1,2,3,4,true,'=1+1\n-2e-09,5,6,7,8,false,\"a,b\"\n")

	if WriteCSV(&out, []data.Column{column(t, "a", []uint8{1}), column(t, "b", []int64{1, 2})}) == nil {
		t.Error("columns of unequal length were written")
	}
}

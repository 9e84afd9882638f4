package cli_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(t, os.WriteFile(path, []byte(text), 0o666))
}

func lines(header string, count int, line func(i int) string) string {
	all := []string{header}
	for i := range count {
		all = append(all, line(i))
	}
	return strings.TrimPrefix(strings.Join(all, "\n"), "\n") + "\n"
}

// learn trains a run file long enough for the easy tasks of these tests, into out/model.keras.
func learn(t *testing.T, text string) {
	t.Helper()
	write(t, "run.yaml", text+"\nfit: {epochs: 40, batch_size: 4}\noutput: out\n")
	succeed(t, "train run.yaml")
}

func predict(t *testing.T, arguments string) [][]string {
	t.Helper()
	return must(csv.NewReader(strings.NewReader(succeed(t, "predict out/model.keras "+arguments))).ReadAll())
}

func wantColumn(t *testing.T, table [][]string, column int, want ...string) {
	t.Helper()
	var got []string
	for _, row := range table {
		got = append(got, row[column])
	}
	if !slices.Equal(got, want) {
		t.Errorf("column %d is %q, want %q", column, got, want)
	}
}

func wantAllRight(t *testing.T, arguments string) {
	t.Helper()
	var logs map[string]float64
	check(t, json.Unmarshal([]byte(succeed(t, "evaluate --json out/model.keras "+arguments)), &logs))
	if logs["accuracy"] != 1 {
		t.Errorf("%s gives %v", arguments, logs)
	}
}

func wantRefusal(t *testing.T, line, want string) {
	t.Helper()
	if status, stdout, stderr := argali(t.Context(), line); status == 0 || stdout != "" || !strings.Contains(stderr, want) {
		t.Errorf("%s: status %d, stdout %q, stderr %q; want %q", line, status, stdout, stderr, want)
	}
}

func TestATableIsPredictedHoweverItIsSaved(t *testing.T) {
	t.Chdir(t.TempDir())
	kinds, zips := []string{"small", "=large", "odd"}, []string{"01", "02", "03"}
	write(t, "rows.csv", lines("Body mass,zip,kind", 60, func(i int) string { return fmt.Sprintf("%d.5 g,%s,%s", i%3*10+i%2, zips[i%3], kinds[i%3]) }))
	learn(t, `model: {layers: [FeatureSpace, {Dense: {units: 32, activation: relu}}, {Dense: {units: 3, activation: softmax}}]}
data: {train: {csv: {path: rows.csv, target: kind, strip: {Body mass: g}, missing: ["-9"]}}, split: 0.2}`)

	write(t, "new.csv", "Body mass,zip\n0.5 g,01\n-9,02\n20.5,77\n")
	want := predict(t, "new.csv")
	wantColumn(t, want, 0, "kind", "small", "'=large", "odd")
	if !slices.Equal(want[0], []string{"kind", "kind_=large", "kind_odd", "kind_small"}) {
		t.Errorf("the header is %q", want[0])
	}
	for flags, text := range map[string]string{
		"a.csv":                            "ZIP,note,kind,body_mass\n01,1,,0.5\n02,two,other,\n77,3,odd,20.5\n",
		"a.txt":                            "\ufeffPenguins\r\n\r\nzip;Body mass\r\n01;0,5\r\n02;\r\n77;20,5\r\n",
		"b.csv --names=zip,body-mass":      "01,0.5\n02,\n77,20.5\n",
		"b.csv --skip_rows 1 --missing no": "zip\nzip,Body mass\n01,0.5\n02,no\n77,20.5\n",
		"c.csv --like run.yaml":            "zip,Body mass\n01,0.5\n02,-9\n77,20.5\n",
		"a.jsonl":                          `{"zip": "01", "Body mass": 0.5}` + "\n" + `{"zip": "02"}` + "\n" + `{"zip": "77", "Body mass": 20.5}`,
	} {
		write(t, strings.Fields(flags)[0], text)
		if got := predict(t, flags); !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s gives %q, want %q", flags, got, want)
		}
	}
	write(t, "wide.csv", "zip,Body mass\n77,1\n,1\n０１,1\n")
	if _, _, stderr := argali(t.Context(), "predict out/model.keras wide.csv"); !strings.Contains(stderr, `2 of its values, such as "０１" in row 3, which was spelled "01"`) {
		t.Errorf("it says %q", stderr)
	}
	wantAllRight(t, "rows.csv")
	wantAllRight(t, "run.yaml")
	wantRefusal(t, "evaluate out/model.keras new.csv", `no column "kind"`)
	wantRefusal(t, "predict out/model.keras a.jsonl --delimiter ;", "--delimiter has no meaning")
	for text, want := range map[string]string{
		"zip,kind\n01,odd\n":                 `"Body mass"`,
		"zip,Body mass,kind\n01,heavy,odd\n": `line 2, column "Body mass"`,
		"zip,Body mass,kind\n01,1,huge\n":    `"huge"`,
	} {
		write(t, "bad.csv", text)
		wantRefusal(t, "evaluate out/model.keras bad.csv", want)
	}
}

func TestAVectorIsMadeOfColumnsByName(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "rows.csv", lines("a,on,b", 40, func(i int) string { return fmt.Sprintf("%d,%d,%d", i%2*5, i%2, 5-i%2*5) }))
	for _, last := range []string{"{units: 1, activation: sigmoid}", "{units: 2}", "{units: 2, activation: softmax}"} {
		learn(t, "model: {layers: [Normalization, {Dense: {units: 16}}, {Dense: "+last+"}]}\ndata: {train: {csv: {path: rows.csv, target: \"on\"}}}")
		for _, text := range []string{"a,b\n5,0\n0,5\n", "B,id,A\n0,x,5\n5,y,0\n", "5,0\n0,5\n"} {
			write(t, "new.csv", text)
			table := predict(t, "new.csv")
			wantColumn(t, table, 0, "on", "1", "0")
			off, on := must(strconv.ParseFloat(table[1][1], 64)), must(strconv.ParseFloat(table[1][2], 64))
			if table[0][2] != "on_1" || on < 0.5 || math.Abs(off+on-1) > 1e-6 {
				t.Errorf("%s gives %q", last, table)
			}
		}
	}
	wantAllRight(t, "rows.csv")
	write(t, "bad.csv", "a,b\n5,0\n1,\n")
	wantRefusal(t, "predict out/model.keras bad.csv", `column "b" has no value in row 2`)
	wantRefusal(t, "predict out/model.keras rows.csv --drop b", "cannot be dropped")
	for _, flag := range []string{"--drop absent", "--target absent", "--strip absent=$"} {
		wantRefusal(t, "predict out/model.keras rows.csv "+flag, `there is no column "absent"`)
	}
	write(t, "bad.csv", "0,1\n5,0\n")
	wantRefusal(t, "predict out/model.keras bad.csv", "may be a header or data")

	succeed(t, "train run.yaml --set data.train.csv.select=[a] --set fit.epochs=1")
	write(t, "bad.csv", "b\n5\n")
	wantRefusal(t, "predict out/model.keras bad.csv", `no column "a"`)
}

func TestAModelWithNoNotesTakesColumnsInOrder(t *testing.T) {
	rows := trained(t)
	pixels := must(rows.Get("x").Reshape(rowCount, 64))
	dense := must(pixels.Dense())
	write(t, "rows.csv", lines("", rowCount, func(i int) string {
		var cells []string
		for k := range 64 {
			cells = append(cells, fmt.Sprint(must(dense.At(i, k))))
		}
		return strings.Join(cells, ",")
	}))
	if !slices.EqualFunc(predict(t, "rows.csv"), predict(t, "rows.npz"), slices.Equal) {
		t.Error("the table and the arrays give different predictions")
	}
	write(t, "narrow.csv", "a,b\n1,2\n")
	wantRefusal(t, "predict out/model.keras narrow.csv", "there are 2 columns")
}

func TestTexts(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "good.txt", lines("", 12, func(i int) string { return fmt.Sprint("a fine film ", i) }))
	write(t, "bad.txt", lines("", 12, func(i int) string { return fmt.Sprint("a dull film ", i) }))
	learn(t, `model: {layers: [{TextVectorization: {output_mode: multi_hot}}, {Dense: {units: 16}}, {Dense: {units: 1}}]}
data: {train: {text: {files: {good: good.txt, bad: bad.txt}}}, split: 0.25}`)

	write(t, "new.txt", "Fine, truly\r\nso DULL\r\n")
	write(t, "new.csv", "review\n\"Fine, truly\"\nso DULL\n")
	write(t, "judged.csv", "verdict,review\ngood,fine\nbad,dull\n")
	write(t, "texts/good/1.txt", "fine\nfilm")
	write(t, "texts/bad/1.txt", "dull\nfilm")
	for _, arguments := range []string{"new.txt", "new.csv", "judged.csv --target verdict"} {
		wantColumn(t, predict(t, arguments), 0, "class", "good", "bad")
	}
	wantAllRight(t, "judged.csv --target verdict")
	wantAllRight(t, "texts")
	write(t, "gaps.txt", "fine\n\nunheard\n")
	if table := predict(t, "gaps.txt"); len(table) != 4 {
		t.Errorf("3 lines give %q", table)
	}
	succeed(t, "train run.yaml --set data=null --set data.train.text=texts")
}

func TestImages(t *testing.T) {
	t.Chdir(t.TempDir())
	for class, shade := range map[string]color.RGBA{"red": {R: 255, A: 255}, "blue": {B: 255, A: 255}} {
		for i := range 6 {
			picture := image.NewRGBA(image.Rect(0, 0, 5+i, 7))
			draw.Draw(picture, picture.Rect, image.NewUniform(shade), image.Point{}, draw.Src)
			var file bytes.Buffer
			check(t, png.Encode(&file, picture))
			write(t, fmt.Sprintf("photos/%s/%d.png", class, i), file.String())
		}
	}
	const layers = "layers: [Normalization, Flatten, {Dense: {units: 2, activation: softmax}}]"
	for _, text := range []string{
		"model: {" + layers + "}\ndata: {train: {images: {path: photos, image_size: 4, class_names: [red, blue]}}, split: 0.3, cache: false}",
		"model: {inputs: {photo: {shape: [4, 6, 3]}}, " + layers + "}\ndata: {train: {images: photos}, validation: {images: photos}}",
	} {
		learn(t, text)
		table := predict(t, "photos/red/0.png")
		wantColumn(t, table, 0, "file", "photos/red/0.png")
		wantColumn(t, table, 1, "class", "red")
		wantColumn(t, predict(t, "photos")[6:8], 1, "blue", "red")
		wantAllRight(t, "photos")
	}
}

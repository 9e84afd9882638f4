package data

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/argali-ml/argali/engine"
	"github.com/argali-ml/argali/internal/prim"
)

// eachCache runs a test on a cache in memory and on one in a file.
func eachCache[T any](t *testing.T, test func(t *testing.T, cache func(Dataset[T]) Dataset[T])) {
	t.Helper()
	t.Run("memory", func(t *testing.T) { test(t, Dataset[T].Cache) })
	t.Run("file", func(t *testing.T) {
		test(t, func(d Dataset[T]) Dataset[T] { return d.CacheFile(filepath.Join(t.TempDir(), "cache")) })
	})
}

func TestACacheReadInPartIsNotTakenForWhole(t *testing.T) {
	eachCache(t, func(t *testing.T, cache func(Dataset[int]) Dataset[int]) {
		t.Helper()
		calls, failAt := 0, 50
		d := cache(FromFunc(100, func(i int) (int, error) {
			if calls++; i == failAt {
				return 0, io.ErrClosedPipe
			}
			return i, nil
		}))
		elements(t, d.Take(3), Pass{})
		wantError(t, firstError(t.Context(), d, Pass{}), "element 50")
		failAt = -1
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if err := firstError(ctx, d.Filter(func(int) (bool, error) { cancel(); return true, nil }), Pass{}); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled pass gave %v", err)
		}
		calls = 0
		orders := map[string]bool{fmt.Sprint(elements(t, d.Take(100), Pass{})): true}
		for epoch := range 3 {
			got := elements(t, d.Shuffle(100), Pass{Epoch: epoch})
			if orders[fmt.Sprint(got)] = true; !slices.Equal(sorted(got), upTo(100)) {
				t.Errorf("epoch %d has %v", epoch, got)
			}
		}
		if len(orders) != 4 || calls != 100 {
			t.Errorf("%d of 4 orders differ, after %d calls for 100 elements", len(orders), calls)
		}
	})
}

func TestACacheIsFilledByManyReadersAtOnce(t *testing.T) {
	eachCache(t, func(t *testing.T, cache func(Dataset[int]) Dataset[int]) {
		t.Helper()
		source := counting(200).Shuffle(200)
		d, want := cache(source), elements(t, source, Pass{})
		var readers sync.WaitGroup
		for epoch := range 6 {
			readers.Go(func() {
				if got := elements(t, d, Pass{Epoch: epoch, Skip: epoch}); !slices.Equal(got, want[epoch:]) {
					t.Errorf("reader %d got %v", epoch, got)
				}
			})
		}
		readers.Wait()
	})
}

type embeddedTokens struct{ Tokens [][]int16 }

type storedRow struct {
	embeddedTokens
	Zero, Missing *float32
	Bytes, None   []byte
	Fixed         [2]uint64
	Names         map[string][]string
	Values        []*engine.Array
	Row           Example
	Flag          bool
	Small         float64
}

func newStoredRow(int) (*storedRow, error) {
	return &storedRow{
		embeddedTokens{[][]int16{{-1, 2}, {}, nil}}, new(float32(0)), nil, []byte{0, 255}, nil, [2]uint64{math.MaxUint64}, map[string][]string{"": {"é"}},
		[]*engine.Array{array([]string{"a", ""}, 2), nil, array([]bool{true})}, Example{}.With("y", array([]float32{1.5}, 1, 1)), true, 1e-300,
	}, nil
}

// comparableRow spells out the arrays, which reflect.DeepEqual would compare by address.
func comparableRow(r storedRow) []any {
	arrays := fmt.Sprintf("%v %q %v %v %v", r.Values, prim.Values[string](raw(r.Values[0])), prim.Values[bool](raw(r.Values[2])), r.Row, raw(r.Row.Get("y")).Floats())
	r.Values, r.Row = nil, Example{}
	return []any{r, arrays}
}

func TestACacheGivesBackWhatItGotWhateverIsDoneToThat(t *testing.T) {
	eachCache(t, func(t *testing.T, cache func(Dataset[*storedRow]) Dataset[*storedRow]) {
		t.Helper()
		d := cache(FromFunc(2, newStoredRow))
		want, _ := newStoredRow(0)
		for _, got := range elements(t, Map(d.Repeat(3), func(r *storedRow) (bool, error) {
			equal := reflect.DeepEqual(comparableRow(*r), comparableRow(*want))
			r.Tokens[0][0], *r.Zero, r.Bytes[0], r.Flag, raw(r.Row.Get("y")).Floats()[0] = 9, 9, 9, false, 9
			return equal, nil
		}), Pass{}) {
			if !got {
				t.Error("an element has changed")
			}
		}
	})
}

func TestACacheFileIsChecked(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "cache")
	d := table(3).CacheFile(path)
	elements(t, d.Take(2), Pass{})
	if left, err := os.ReadDir(folder); len(left) > 0 || err != nil {
		t.Fatalf("a pass that stopped early left %v, %v", left, err)
	}
	elements(t, d, Pass{})
	good, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	unread := FromSeq(func(func(Example) bool) { t.Error("the source was read") }).CacheFile(path)
	if got := rowNumbers(t, elements(t, unread.Batch(3), Pass{})[0]); !slices.Equal(got, upTo(3)) {
		t.Errorf("another dataset found %v in the file", got)
	}
	wantError(t, firstError(t.Context(), table(4).CacheFile(path), Pass{}), "has 3 elements, but the dataset has 4")
	wantError(t, firstError(t.Context(), counting(3).CacheFile(path), Pass{}), "a type other than int")
	wantError(t, firstError(t.Context(), table(3).CacheFile(folder), Pass{}), "not a regular file")
	wantError(t, firstError(t.Context(), table(3).CacheFile(filepath.Join(folder, "no", "cache")), Pass{}), filepath.Join("no", "cache"))

	refused := func(contents []byte, want string) {
		t.Helper()
		if err := os.WriteFile(path, contents, 0o600); err != nil {
			t.Fatal(err)
		}
		wantError(t, firstError(t.Context(), unread, Pass{}), want)
		if now, _ := os.ReadFile(path); !slices.Equal(now, contents) {
			t.Error("the file was changed")
		}
	}
	refused([]byte("x,y\n1,2\n"), "not a cache file")
	refused(slices.Concat([]byte(cacheMagic), []byte{2}, good[len(cacheMagic)+1:]), "format version 2")
	for i := range good {
		refused(good[:i], path)
		refused(slices.Concat(good[:i], []byte{good[i] ^ 0x80}, good[i+1:]), path)
	}
}

func TestACacheFileRefusesWhatItCannotStore(t *testing.T) {
	type tree struct{ Children []tree }
	wantError(t, FromSlice([]time.Time{}).CacheFile("cache").Err(), "unexported field")
	wantError(t, FromSlice([]map[string]any{}).CacheFile("cache").Err(), "type interface {} cannot be stored")
	wantError(t, FromSlice([]tree{}).CacheFile("cache").Err(), "contains itself")
}

func FuzzCachedElement(f *testing.F) {
	w, err := wireOf(reflect.TypeFor[*storedRow](), nil)
	if err != nil {
		f.Fatal(err)
	}
	row, _ := newStoredRow(0)
	good := w.put(nil, reflect.ValueOf(row))
	for i := range good {
		f.Add(slices.Concat(good[:i], []byte{good[i] + 1}, good[i+1:]))
	}
	f.Fuzz(func(t *testing.T, bytes []byte) {
		var first, second *storedRow
		if w.decode(bytes, reflect.ValueOf(&first).Elem()) != nil {
			return
		}
		if err := w.decode(w.put(nil, reflect.ValueOf(first)), reflect.ValueOf(&second).Elem()); err != nil {
			t.Errorf("what was decoded cannot be stored again: %v", err)
		}
	})
}

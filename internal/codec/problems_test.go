package codec

import (
	"errors"
	"runtime"
	"strings"
	"testing"
)

func TestTooManyValuesAreRefusedBeforeAnyIsMade(t *testing.T) {
	data := []byte("[" + strings.Repeat("0,", MaxValues) + "0]")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := ParseJSON("f", data)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), "has 8000002 values") || used > 1<<20 {
		t.Errorf("got %v, in %d bytes", err, used)
	}
	if n := CountValues([]byte(`{"a,[":["\",{",1],"b\\":2}`)); n != 5 {
		t.Errorf("counted %d values, not 5", n)
	}
}

func TestTheSearchForProblemsEnds(t *testing.T) {
	row := "[" + strings.Repeat(`"",`, 69) + `""]`
	_, err := DecodeAs[[][]int](nil, parse(t, "["+strings.Repeat(row+",", 69)+row+"]"))
	if n := len(leaves(err)); n != 2*70+1 || !errors.Is(err, errMoreProblems) {
		t.Errorf("got %d problems", n)
	}
}

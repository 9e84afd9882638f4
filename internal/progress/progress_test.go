package progress

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"
)

// A screen is one line of a terminal.
type screen struct {
	cells          []rune
	cursor, writes int
}

func (s *screen) Write(text []byte) (int, error) {
	s.writes++
	for _, r := range string(text) {
		if r == '\r' {
			s.cursor = 0
			continue
		}
		if s.cursor == len(s.cells) {
			s.cells = append(s.cells, ' ')
		}
		s.cells[s.cursor] = r
		s.cursor++
	}
	return len(text), nil
}

func (s *screen) String() string { return strings.TrimSpace(string(s.cells)) }

func TestSilentOffATerminal(t *testing.T) {
	file, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	var s screen
	if IsTerminal(file) || IsTerminal(&s) || IsTerminal(nil) {
		t.Error("something that is no terminal was taken for one")
	}
	bar := New(&s, Options{Total: 3})
	bar.Describe("loss")
	bar.Add(1)
	bar.Close()
	if bar.Due() || s.writes != 0 {
		t.Errorf("due: %v, writes: %d", bar.Due(), s.writes)
	}
}

func TestLine(t *testing.T) {
	long := strings.Repeat("loss: 0.25 ", 20)
	for _, c := range []struct {
		options Options
		step    int64
		want    []string
	}{
		{Options{Total: 100, Description: "loss: 0.5"}, 10, []string{"loss: 0.5", "20% |████ ", "20/100", "10 steps/s", ":8s]"}},
		{Options{Description: "epoch 1"}, 50, []string{"epoch 1", "(100, 50 steps/s)"}},
		{Options{Total: 8e6, Bytes: true}, 1e6, []string{"25%", "2.0/8.0 MB", "1.0 MB/s"}},
		{Options{Total: 100, Description: long}, 10, []string{"loss: 0.25", "10 steps/s", ":8s]"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var s screen
			bar := start(&s, c.options)
			for range 2 {
				time.Sleep(time.Second)
				bar.Add(c.step)
			}
			for _, part := range c.want {
				if line := s.String(); !strings.Contains(line, part) || utf8.RuneCountInString(line) >= defaultWidth {
					t.Errorf("the line is %q, want a short one with %q", line, part)
				}
			}
			bar.Close()
			bar.Add(1)
			if s.String() != "" {
				t.Errorf("a closed bar leaves %q", s.String())
			}
		})
	}
}

func TestThrottled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s screen
		bar := start(&s, Options{Total: 1000, Description: "a long first description"})
		bar.Add(1)
		if n := testing.AllocsPerRun(99, func() { bar.Add(1) }); n != 0 || s.writes != 1 || bar.Due() {
			t.Errorf("between redraws: %v allocations a step, %d writes, due %v", n, s.writes, bar.Due())
		}
		time.Sleep(interval)
		bar.Describe("next")
		bar.Add(1)
		if line := s.String(); !strings.HasPrefix(line, "next") || !strings.Contains(line, "102/1000") || !strings.HasSuffix(line, "s]") {
			t.Errorf("the line is %q", line)
		}
	})
}

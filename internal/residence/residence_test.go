package residence

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/argali-ml/argali/internal/prim"
)

type cell struct {
	value     int64
	transfers int
	broken    error
}

func (c *cell) Upload(from *prim.Array) error {
	c.value, c.transfers = prim.Values[int64](from)[0], c.transfers+1
	return c.broken
}

func (c *cell) Download(into *prim.Array) error {
	if c.transfers++; c.broken == nil {
		prim.Values[int64](into)[0] = c.value
	}
	return c.broken
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refreshed(t *testing.T, l *Ledger, device int, host *prim.Array) (*Copy, *cell) {
	t.Helper()
	c, err := l.On(device, func() (Memory, error) { return &cell{value: -1}, nil })
	must(t, err)
	must(t, c.Refresh(host))
	return c, c.Memory.(*cell)
}

func TestEveryReaderSeesTheLastWrite(t *testing.T) {
	random, l, host := rand.New(rand.NewPCG(1, 2)), &Ledger{}, prim.Scalar[int64](0)
	want := int64(0)
	for step := range int64(2000) {
		before, side, writes := l.Version(), random.IntN(4), random.IntN(2) == 0
		place, wrote := &prim.Values[int64](host)[0], l.HostWrote
		switch side {
		case 0: // overwriting needs no fetch
			writes, want = true, *place
		case 1:
			must(t, l.Fetch(host))
		default:
			c, memory := refreshed(t, l, side, host)
			place, wrote = &memory.value, c.Wrote
		}
		if *place != want {
			t.Fatalf("step %d: side %d read %d, want %d", step, side, *place, want)
		}
		if writes {
			*place, want = step, step
			wrote()
		}
		if changed := l.Version() != before; changed != writes {
			t.Fatalf("step %d: wrote is %v, but a new version is %v", step, writes, changed)
		}
	}
}

func TestNothingTravelsTwice(t *testing.T) {
	l, host := &Ledger{}, prim.Scalar[int64](0)
	for range 5 {
		c, _ := refreshed(t, l, 0, host)
		c.Wrote()
	}
	must(t, errors.Join(l.Fetch(host), l.Fetch(host)))
	if _, memory := refreshed(t, l, 0, host); memory.transfers != 2 {
		t.Errorf("%d transfers, want one each way", memory.transfers)
	}
}

func TestAFailedFetchLosesNothing(t *testing.T) {
	l, host := &Ledger{}, prim.Scalar[int64](0)
	c, memory := refreshed(t, l, 0, host)
	memory.value, memory.broken = 7, errors.New("unplugged")
	c.Wrote()
	if err := l.Fetch(host); !errors.Is(err, memory.broken) {
		t.Fatalf("got %v", err)
	}
	memory.broken = nil
	if must(t, l.Fetch(host)); host.Float64(0) != 7 {
		t.Errorf("the host has %v, want 7", host.Float64(0))
	}
}

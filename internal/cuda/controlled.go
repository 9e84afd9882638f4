//go:build gpu

package cuda

import (
	"time"

	"github.com/argali-ml/argali/internal/function"
	"github.com/argali-ml/argali/internal/plan"
)

// Controlled returns a device that Open gave, under some controls.
func Controlled(opened function.Device, controls Controls) function.Device {
	d := opened.(device)
	d.controls = &controls
	return d
}

func (c *Controls) admit(bytes int) error {
	if c != nil && bytes > c.Room {
		return &NoRoomError{bytes}
	}
	return nil
}

// timed is call, between two waits for the GPU if there is a stopwatch. A loop is timed as a whole.
func (b *builder) timed(c *plan.Call) error {
	if b.controls == nil || b.controls.StopwatchFor == nil || b.inLoop {
		return b.call(c)
	}
	stopwatch, g := b.controls.StopwatchFor(c.Kernel()), b.gpu
	var start time.Time
	afterWaiting := func(then func()) {
		b.step(func() error {
			defer then()
			return g.drain()
		})
		b.into.launches += maxCapturedLaunches // a CUDA graph cannot wait
	}
	afterWaiting(func() { start = time.Now() })
	err := b.call(c)
	afterWaiting(func() { stopwatch(time.Since(start)) })
	return err
}

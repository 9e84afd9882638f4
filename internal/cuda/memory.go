//go:build gpu

package cuda

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"weak"

	"github.com/argali-ml/argali/internal/cuda/driver"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/residence"
)

// lease is what a program or a variable holds on a GPU. Models are never closed, so it also ends
// once the garbage collector has taken its owner.
type lease struct {
	alive func() bool
	frees []func() error // none may refer to the owner
}

func newLease[Owner any](g *gpu, owner *Owner) *lease {
	pointer := weak.Make(owner)
	l := &lease{alive: func() bool { return pointer.Value() != nil }}
	g.leases = append(g.leases, l)
	return l
}

// end frees what the leases that are over hold, once no queued work can use it.
func (g *gpu) end(over func(*lease) bool) error {
	var frees []func() error
	g.leases = slices.DeleteFunc(g.leases, func(l *lease) bool {
		ended := over(l)
		if ended {
			frees = append(frees, l.frees...)
		}
		return ended
	})
	if len(frees) == 0 {
		return nil
	}
	errs := []error{g.supply.Wait(), g.drain()}
	for _, free := range frees {
		errs = append(errs, free())
	}
	return errors.Join(errs...)
}

// sweep ends the leases whose owners are gone.
func (g *gpu) sweep() error { return g.end(func(l *lease) bool { return !l.alive() }) }

// allocate returns memory for something, named by what.
func (g *gpu) allocate(bytes int, what string) (driver.Pointer, error) {
	pointer, err := driver.Allocate(bytes)
	if errors.Is(err, driver.ErrOutOfMemory) {
		// The collector does not see this memory, so it may not have run for a long time.
		runtime.GC()
		if err := g.sweep(); err != nil {
			return 0, err
		}
		pointer, err = driver.Allocate(bytes)
	}
	if !errors.Is(err, driver.ErrOutOfMemory) {
		return pointer, err
	}
	free, err := driver.FreeBytes()
	if err != nil {
		return 0, err
	}
	return 0, fmt.Errorf("gpu:%d is out of memory: %s needs %s, but only %s of its %s are free; use a smaller batch or model",
		g.index, what, describeBytes(int64(bytes)), describeBytes(free), describeBytes(g.info.Bytes))
}

func describeBytes(n int64) string { return fmt.Sprintf("%d bytes (%.1f MiB)", n, float64(n)/(1<<20)) }

// upload copies Go's memory to the GPU after all queued work, and waits.
func (g *gpu) upload(to driver.Pointer, from []byte) error {
	for part := range slices.Chunk(from, bounceBytes) {
		pinned := g.bounce[:copy(g.bounce, part)]
		if err := errors.Join(g.compute.Upload(to, pinned), g.drain()); err != nil {
			return err
		}
		to += bounceBytes
	}
	return nil
}

// download copies from the GPU to Go's memory after all queued work, and waits.
func (g *gpu) download(to []byte, from driver.Pointer) error {
	for part := range slices.Chunk(to, bounceBytes) {
		pinned := g.bounce[:len(part)]
		if err := errors.Join(g.compute.Download(pinned, from), g.drain()); err != nil {
			return err
		}
		copy(part, pinned)
		from += bounceBytes
	}
	return nil
}

// variable is a variable's memory on a GPU. It never moves, since graphs hold its address.
type variable struct {
	gpu   *gpu
	start driver.Pointer
}

// newVariable is called from outside the GPU's thread, like the methods of its result.
func newVariable(g *gpu, typ prim.Type) (residence.Memory, error) {
	v := &variable{gpu: g}
	return v, g.Do(func() (err error) {
		if v.start, err = g.allocate(typ.Bytes(), "a variable of "+typ.String()); err == nil {
			newLease(g, v).frees = []func() error{v.start.Free}
		}
		return err
	})
}

func (v *variable) Upload(from *prim.Array) error {
	return v.gpu.Do(func() error { return v.gpu.upload(v.start, from.Bytes()) })
}

func (v *variable) Download(into *prim.Array) error {
	return v.gpu.Do(func() error { return v.gpu.download(into.Bytes(), v.start) })
}

// alignment is that of every allocation, and what NVIDIA's libraries run fastest on.
const alignment = 256

// region is a stretch of the GPU's memory whose start is known only when work is queued: a program is
// laid out before it is allocated, and a loop moves its body's inputs along their sequences.
type region struct {
	start driver.Pointer
	size  int
	// unaligned is set if start need not be a multiple of 16.
	unaligned bool
}

// grow adds room at the end.
func (r *region) grow(bytes int) address {
	at := address{r, r.size}
	r.size += aligned(bytes)
	return at
}

func aligned(bytes int) int { return (bytes + alignment - 1) / alignment * alignment }

type address struct {
	region *region
	offset int
}

func (a address) plus(bytes int) address { return address{a.region, a.offset + bytes} }

func (a address) pointer() driver.Pointer { return a.region.start + driver.Pointer(a.offset) }

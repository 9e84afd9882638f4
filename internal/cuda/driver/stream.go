//go:build gpu

package driver

import (
	"errors"
	"unsafe"

	"gorgonia.org/cu"
)

// Stream is a queue of work that a GPU does in order. Its methods return once the work is queued.
type Stream struct{ raw cu.Stream }

// NewStream returns a stream that waits for no other unless it is told to.
func NewStream() (Stream, error) {
	raw, err := cu.MakeStream(cu.NonBlocking)
	return Stream{raw}, failed("cuStreamCreate", err)
}

// Handle returns the stream as NVIDIA's libraries take it.
func (s Stream) Handle() unsafe.Pointer { return unsafe.Pointer(s.raw.C()) }

// Upload copies from the host.
func (s Stream) Upload(to Pointer, from Pinned) error {
	return failed("cuMemcpyHtoDAsync", cu.MemcpyHtoDAsync(cu.DevicePtr(to), from.start(), int64(len(from)), s.raw))
}

// Download copies to the host.
func (s Stream) Download(to Pinned, from Pointer) error {
	return failed("cuMemcpyDtoHAsync", cu.MemcpyDtoHAsync(to.start(), cu.DevicePtr(from), int64(len(to)), s.raw))
}

// Copy copies within the GPU.
func (s Stream) Copy(to, from Pointer, bytes int) error {
	return failed("cuMemcpyDtoDAsync", cu.MemcpyDtoDAsync(cu.DevicePtr(to), cu.DevicePtr(from), int64(bytes), s.raw))
}

// Clear writes zeros.
func (s Stream) Clear(to Pointer, bytes int) error {
	return failed("cuMemsetD8Async", cu.MemsetD8Async(cu.DevicePtr(to), 0, int64(bytes), s.raw))
}

// Record has e happen when the work queued so far is done.
func (s Stream) Record(e Event) error { return failed("cuEventRecord", e.raw.Record(s.raw)) }

// After holds back further work until e has happened.
func (s Stream) After(e Event) error { return failed("cuStreamWaitEvent", s.raw.Wait(e.raw, 0)) }

// Wait returns when all queued work is done.
func (s Stream) Wait() error { return failed("cuStreamSynchronize", s.raw.Synchronize()) }

// Event is a point in a stream.
type Event struct{ raw cu.Event }

// NewEvent returns an event that counts as having happened until it is recorded.
func NewEvent() (Event, error) {
	raw, err := cu.MakeEvent(cu.DisableTiming)
	return Event{raw}, failed("cuEventCreate", err)
}

// Wait returns when the event has happened.
func (e Event) Wait() error { return failed("cuEventSynchronize", e.raw.Synchronize()) }

// Happened reports whether the event has, and does not wait.
func (e Event) Happened() (bool, error) {
	err := e.raw.Query()
	if errors.Is(err, cu.NotReady) {
		return false, nil
	}
	return err == nil, failed("cuEventQuery", err)
}

// Free destroys the event.
func (e Event) Free() error { return failed("cuEventDestroy", cu.DestroyEvent(&e.raw)) }

// Module is compiled code on a GPU.
type Module struct{ raw cu.Module }

// LoadModule loads a cubin, or PTX, for good.
func LoadModule(image []byte) (Module, error) {
	raw, err := cu.LoadData(string(image))
	return Module{raw}, failed("cuModuleLoadData", err)
}

// Kernel is a function of a module. Its one parameter is a struct of 64-bit words.
type Kernel struct{ raw cu.Function }

// Kernel looks up a function.
func (m Module) Kernel(name string) (Kernel, error) {
	raw, err := m.raw.Function(name)
	return Kernel{raw}, failed("cuModuleGetFunction", err)
}

// Launch runs a kernel on so many blocks of so many threads.
func (s Stream) Launch(k Kernel, blocks, threads int, words []uint64) error {
	// cu lays the arguments side by side, 8 bytes each, so the first one's address is the struct's.
	arguments := make([]unsafe.Pointer, len(words))
	for i := range words {
		arguments[i] = unsafe.Pointer(&words[i])
	}
	return failed("cuLaunchKernel", k.raw.Launch(blocks, 1, 1, threads, 1, 1, 0, s.raw, arguments))
}

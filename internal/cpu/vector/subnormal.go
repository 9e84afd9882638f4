package vector

import "runtime"

// flushControl is x86's default control word, with subnormal results made zero.
const flushControl = 0x1f80 | 1<<15

// Mode is how a thread treated subnormal numbers before [FlushSubnormals].
type Mode struct{ control uint32 }

// FlushSubnormals has the calling goroutine round results below 1.2e-38 to zero until Restore, where
// the processor is slow on them. An optimizer's averages for a unit that has died end up there.
func FlushSubnormals() Mode {
	if active.swapControl == nil {
		return Mode{}
	}
	// The setting belongs to the thread, so no other goroutine may run on it meanwhile.
	runtime.LockOSThread()
	return Mode{active.swapControl(flushControl)}
}

// Restore undoes FlushSubnormals.
func (m Mode) Restore() {
	if active.swapControl != nil {
		active.swapControl(m.control)
		runtime.UnlockOSThread()
	}
}

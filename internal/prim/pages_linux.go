package prim

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// adviseHugePages asks for huge pages under the part of new memory that can have them. Without them
// a pass over a large array waits for the page tables, all the more in a virtual machine.
func adviseHugePages(memory []byte) {
	const page = 2 << 20
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(memory))) % page)
	if whole := (len(memory) - skip) / page * page; whole > 0 {
		_ = unix.Madvise(memory[skip:][:whole], unix.MADV_HUGEPAGE) // only advice
	}
}

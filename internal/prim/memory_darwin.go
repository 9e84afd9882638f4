package prim

import "golang.org/x/sys/unix"

func hostMemory() int64 {
	bytes, _ := unix.SysctlUint64("hw.memsize") // 0 on a failure
	return int64(bytes)
}

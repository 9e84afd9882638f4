package atomicfile

import "golang.org/x/sys/unix"

func swap(fresh, old string) error {
	if unix.Renameat2(unix.AT_FDCWD, fresh, unix.AT_FDCWD, old, unix.RENAME_EXCHANGE) == nil {
		return nil
	}
	// Not every file system can exchange.
	return swapInSteps(fresh, old)
}

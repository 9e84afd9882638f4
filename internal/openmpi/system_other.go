//go:build !linux || android || !(amd64 || arm64)

package openmpi

import (
	"errors"
	"time"
)

func open(func(*library) error) error {
	return errors.New("several workers need Linux, on amd64 or arm64")
}

func invoke(uintptr, []uintptr) int32 { panic("the library is not open") }

func nap(d time.Duration) { time.Sleep(d) }

func allowedCores() []int { return nil }

// Package allocs counts allocations for tests.
package allocs

import (
	"testing"
	"time"
)

// PerRun is [testing.AllocsPerRun] without what other goroutines add, such as the threads of an
// earlier test that start late or retire. What f allocates shows in every attempt; that does not.
func PerRun(runs int, f func()) float64 {
	const attempts = 5
	least := testing.AllocsPerRun(runs, f)
	for attempt := 1; attempt < attempts && least > 0; attempt++ {
		time.Sleep(time.Duration(attempt) * 20 * time.Millisecond)
		least = min(least, testing.AllocsPerRun(runs, f))
	}
	return least
}

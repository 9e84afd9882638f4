// Package distribute says where a model runs.
package distribute

import (
	"fmt"
	"strings"
)

// maxThreads is far above any machine, and keeps a slip of the finger from exhausting memory.
const maxThreads = 4096

// Strategy is a choice of devices and threads. The zero value is the processor with all its cores.
type Strategy struct {
	device  string
	threads int
}

// OneDevice runs everything on the named device. The processor is "cpu:0".
func OneDevice(name string) Strategy { return Strategy{device: name} }

// WithThreads caps the threads that compute. With 0 there are as many as Go may use.
func (s Strategy) WithThreads(n int) Strategy {
	s.threads = n
	return s
}

// Threads returns the cap on threads, or 0 if there is none.
func (s Strategy) Threads() int { return s.threads }

// Err returns why the strategy cannot be used in this program on this machine, or nil.
func (s Strategy) Err() error {
	switch device := strings.ToLower(s.device); {
	case s.threads < 0 || s.threads > maxThreads:
		return fmt.Errorf("threads must be from 1 to %d, or 0 for all, not %d", maxThreads, s.threads)
	case device == "" || device == "cpu" || device == "cpu:0":
		return nil
	case strings.HasPrefix(device, "gpu"):
		return fmt.Errorf("device %q is not available: this build has no GPU back end; use cpu:0", s.device)
	}
	return fmt.Errorf("there is no device %q; use cpu:0", s.device)
}

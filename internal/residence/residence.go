// Package residence knows where a variable's newest value lies: in the host's memory or in a device's.
// Each side is brought up to date only when it is about to be read.
package residence

import (
	"sync"
	"sync/atomic"

	"github.com/argali-ml/argali/internal/prim"
)

// Memory is room for one variable on a device. Its transfers come after all work that was queued
// there, and have ended when they return.
type Memory interface {
	Upload(from *prim.Array) error
	Download(into *prim.Array) error
}

// Ledger follows one variable, whose host array the methods are given. In the zero Ledger the host is up to date.
type Ledger struct {
	version atomic.Uint64
	// ahead is the copy that is newer than the host's array, if any.
	ahead atomic.Pointer[Copy]

	mutex  sync.Mutex
	copies map[any]*Copy // by device
}

// Version returns a number that changes whenever the value may have.
func (l *Ledger) Version() uint64 { return l.version.Load() }

// Ahead reports whether a device holds a newer value than the host.
func (l *Ledger) Ahead() bool { return l.ahead.Load() != nil }

// Fetch brings the host's array up to date.
func (l *Ledger) Fetch(host *prim.Array) error {
	if !l.Ahead() {
		return nil
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.fetch(host)
}

func (l *Ledger) fetch(host *prim.Array) error {
	if newest := l.ahead.Load(); newest != nil {
		if err := newest.Memory.Download(host); err != nil {
			return err
		}
		l.ahead.Store(nil)
	}
	return nil
}

// HostWrote makes the host's array the newest value. It was either fetched first, or is written whole.
func (l *Ledger) HostWrote() {
	if l.Ahead() {
		l.ahead.Store(nil)
	}
	l.version.Add(1)
}

// Copy is a variable's value on one device.
type Copy struct {
	Memory Memory

	ledger  *Ledger
	filled  bool
	version uint64
}

// On returns the copy on a device, which is any comparable value. The first call allocates it.
func (l *Ledger) On(device any, allocate func() (Memory, error)) (*Copy, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if c := l.copies[device]; c != nil {
		return c, nil
	}
	memory, err := allocate()
	if err != nil {
		return nil, err
	}
	if l.copies == nil {
		l.copies = map[any]*Copy{}
	}
	l.copies[device] = &Copy{Memory: memory, ledger: l}
	return l.copies[device], nil
}

// Refresh brings the copy up to date. A value from another device comes by way of the host.
func (c *Copy) Refresh(host *prim.Array) error {
	l := c.ledger
	l.mutex.Lock()
	defer l.mutex.Unlock()
	version := l.Version()
	if c.filled && c.version == version {
		return nil
	}
	if err := l.fetch(host); err != nil {
		return err
	}
	if err := c.Memory.Upload(host); err != nil {
		return err
	}
	c.filled, c.version = true, version
	return nil
}

// Wrote makes the copy, which was refreshed first, the newest value. The work may still be queued.
func (c *Copy) Wrote() {
	l := c.ledger
	l.mutex.Lock()
	defer l.mutex.Unlock()
	c.version = l.version.Add(1)
	l.ahead.Store(c)
}

package keras

import (
	"bytes"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/argali-ml/argali/internal/guard"
	"github.com/argali-ml/argali/internal/wiring"
)

var errReentered = errors.New("a method of the model was called from code that the model itself is running, such as its " +
	"TrainStep or a layer's Call, and would wait for ever; call it before Fit or from a callback")

// modelLock is a mutex that refuses to wait for its own holder. Users' code runs under it, and can reach the model.
type modelLock struct {
	mutex sync.Mutex
	// host is the goroutine that holds the lock while users' code may run, or 0. Ordinary steps do not pay to set it.
	host atomic.Uint64
}

// Lock ends the nearest guarded call with errReentered if the caller is the host.
func (l *modelLock) Lock() {
	if host := l.host.Load(); host != 0 && host == goroutineID() {
		guard.Abort(&wiring.Error{Site: guard.Caller(), Err: errReentered})
	}
	l.mutex.Lock()
}

// expectUserCode makes the holder the host until Unlock. That code must run under a guard.
func (l *modelLock) expectUserCode() { l.host.Store(goroutineID()) }

func (l *modelLock) Unlock() {
	l.host.Store(0)
	l.mutex.Unlock()
}

// goroutineID reads the number that heads a stack trace, or gives 0. Nothing else tells a call from inside a
// TrainStep from that of another goroutine, which must wait its turn.
func goroutineID() uint64 {
	var head [32]byte
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(head[:runtime.Stack(head[:], false)], []byte("goroutine ")), []byte(" "))
	id, _ := strconv.ParseUint(string(digits), 10, 64)
	return id
}

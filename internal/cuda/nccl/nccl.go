//go:build gpu

// Package nccl sums arrays between GPUs with NCCL. Call a [Communicator] on its GPU's own thread: with a thread for
// each GPU, calls need no groups.
package nccl

/*
#cgo LDFLAGS: -ldl
#include <stdint.h>
#include <string.h>

enum { id_bytes = 128 };

// One GPU needs no NCCL, so a build does without its header.
#if __has_include(<nccl.h>)
#include <nccl.h>
_Static_assert(sizeof(ncclUniqueId) == id_bytes, "the size of an id");
enum { major = NCCL_MAJOR };

#define FUNCTIONS(X) \
	X(ncclGetUniqueId) X(ncclCommInitRank) X(ncclAllReduce) X(ncclCommGetAsyncError) X(ncclCommAbort) X(ncclGetErrorString) X(ncclGetLastError)
#include "../dynlib/symbols.h"

static const char *explain(int result) { return api.ncclGetErrorString(result); }
static const char *detail(void) { return api.ncclGetLastError(NULL); }
static int make_id(void *id) { return api.ncclGetUniqueId(id); }
static int join(uintptr_t *joined, int ranks, const void *bytes, int rank) {
	ncclUniqueId id;
	ncclComm_t comm = NULL;
	memcpy(&id, bytes, sizeof id);
	ncclResult_t result = api.ncclCommInitRank(&comm, ranks, id, rank);
	*joined = (uintptr_t)comm;
	return result;
}
static int sum(uintptr_t comm, uint64_t at, size_t count, int whole, void *stream) {
	return api.ncclAllReduce((void *)at, (void *)at, count, whole ? ncclInt64 : ncclFloat32, ncclSum, (ncclComm_t)comm, stream);
}
static int state(uintptr_t comm) {
	ncclResult_t later, result = api.ncclCommGetAsyncError((ncclComm_t)comm, &later);
	return result != ncclSuccess ? result : later;
}
static int quit(uintptr_t comm) { return api.ncclCommAbort((ncclComm_t)comm); }
#else
enum { major = 0 };
static const char *load(void *library) { return ""; }
static const char *explain(int result) { return ""; }
static const char *detail(void) { return ""; }
static int make_id(void *id) { return 1; }
static int join(uintptr_t *joined, int ranks, const void *bytes, int rank) { return 1; }
static int sum(uintptr_t comm, uint64_t at, size_t count, int whole, void *stream) { return 1; }
static int state(uintptr_t comm) { return 1; }
static int quit(uintptr_t comm) { return 1; }
#endif
*/
import "C"

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/argali-ml/argali/internal/cuda/driver"
	"github.com/argali-ml/argali/internal/cuda/dynlib"
	"github.com/argali-ml/argali/internal/prim"
)

// Load opens the library, once. It comes before all else.
var Load = sync.OnceValue(func() error {
	if C.major == 0 {
		return errors.New("this build was made without nccl.h; install NCCL and build again, or set the protocol to mpi")
	}
	library := dynlib.Library{Name: fmt.Sprint("libnccl.so.", C.major), Package: "NCCL 2.13 or later"}
	return library.Load(func(handle unsafe.Pointer) string { return C.GoString(C.load(handle)) })
})

// ID is what the ranks of a communicator find each other by.
type ID [C.id_bytes]byte

// NewID is called by one rank, which passes the result to the others.
func NewID() (id ID, err error) {
	err = check("ncclGetUniqueId", C.make_id(unsafe.Pointer(&id)))
	return id, err
}

// Communicator is one GPU's rank among several.
type Communicator struct{ raw C.uintptr_t }

// Join makes the current GPU one of so many ranks, and waits for the others.
func Join(id ID, rank, ranks int) (*Communicator, error) {
	var raw C.uintptr_t
	if err := check("ncclCommInitRank", C.join(&raw, C.int(ranks), unsafe.Pointer(&id), C.int(rank))); err != nil {
		return nil, err
	}
	return &Communicator{raw}, nil
}

// Sum queues an all-reduce in place, of float32 or int64. It may wait until all ranks have called it.
func (c *Communicator) Sum(at driver.Pointer, count int, dtype prim.DType, stream driver.Stream) error {
	var whole C.int
	if dtype == prim.Int64 {
		whole = 1
	}
	return check("ncclAllReduce", C.sum(c.raw, C.uint64_t(at), C.size_t(count), whole, stream.Handle()))
}

// Err returns a failure that has come since the calls returned, as of the network. Queued sums then never end.
func (c *Communicator) Err() error { return check("a queued sum", C.state(c.raw)) }

// Abort ends the queued sums, and the communicator.
func (c *Communicator) Abort() error { return check("ncclCommAbort", C.quit(c.raw)) }

func check(call string, result C.int) error {
	if result == 0 {
		return nil
	}
	err := fmt.Errorf("NCCL: %s: %s", call, C.GoString(C.explain(result)))
	if detail := C.GoString(C.detail()); detail != "" {
		return fmt.Errorf("%w: %s", err, detail)
	}
	return err
}

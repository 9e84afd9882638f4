package openmpi

import (
	"fmt"
	"unsafe"
)

// Open MPI's constants. Its handles are the addresses of variables, which [library] holds.
const (
	inPlace        = 1
	noStatus       = 0
	threadMultiple = 3
	maxErrorString = 256
)

type function struct {
	name    string
	address uintptr
}

// library is the part of Open MPI that is used.
type library struct {
	initThread, finalize, abort, errorString, setErrorHandler, rank, size, duplicate function
	allReduce, broadcast, allGatherV                                                 function
	startBarrier, startAllReduce, startAllGather, startSend, startReceive            function
	test, cancel, freeRequest                                                        function

	everyone, returnErrors, sum, float32, int64, byte uintptr
}

func (l *library) bind(find func(name string) (uintptr, error)) (err error) {
	for name, f := range map[string]*function{
		"MPI_Init_thread": &l.initThread, "MPI_Finalize": &l.finalize, "MPI_Abort": &l.abort, "MPI_Error_string": &l.errorString,
		"MPI_Comm_set_errhandler": &l.setErrorHandler, "MPI_Comm_rank": &l.rank, "MPI_Comm_size": &l.size, "MPI_Comm_dup": &l.duplicate,
		"MPI_Allreduce": &l.allReduce, "MPI_Bcast": &l.broadcast, "MPI_Allgatherv": &l.allGatherV,
		"MPI_Ibarrier": &l.startBarrier, "MPI_Iallreduce": &l.startAllReduce, "MPI_Iallgather": &l.startAllGather,
		"MPI_Isend": &l.startSend, "MPI_Irecv": &l.startReceive, "MPI_Test": &l.test, "MPI_Cancel": &l.cancel, "MPI_Request_free": &l.freeRequest,
	} {
		f.name = name
		if f.address, err = find(name); err != nil {
			return err
		}
	}
	for name, handle := range map[string]*uintptr{
		"ompi_mpi_comm_world": &l.everyone, "ompi_mpi_errors_return": &l.returnErrors, "ompi_mpi_op_sum": &l.sum,
		"ompi_mpi_float": &l.float32, "ompi_mpi_int64_t": &l.int64, "ompi_mpi_byte": &l.byte,
	} {
		if *handle, err = find(name); err != nil {
			return err
		}
	}
	return nil
}

// caller makes one goroutine's calls, with no allocation.
type caller struct {
	*library
	arguments [8]uintptr
	done      int32
	// lent keeps what MPI has the address of on the heap, where Go neither moves nor frees it.
	lent []unsafe.Pointer
}

// lend returns an address that is good until the next reclaim.
func lend[T any](c *caller, p *T) uintptr {
	c.lent = append(c.lent, unsafe.Pointer(p))
	return uintptr(unsafe.Pointer(p))
}

func lendAll[T any](c *caller, values []T) uintptr { return lend(c, unsafe.SliceData(values)) }

func (c *caller) reclaim() {
	clear(c.lent)
	c.lent = c.lent[:0]
}

func (c *caller) call(f function, arguments ...uintptr) error {
	code := invoke(f.address, c.arguments[:copy(c.arguments[:], arguments)])
	if code == 0 {
		return nil
	}
	text, length := make([]byte, maxErrorString), new(int32)
	invoke(c.errorString.address, []uintptr{uintptr(code), lendAll(c, text), lend(c, length)})
	return fmt.Errorf("%s failed: %s", f.name, text[:*length])
}

// request is a call that goes on in the background. It must lie on the heap.
type request uintptr

func (r *request) address() uintptr { return uintptr(unsafe.Pointer(r)) }

// ended lets MPI work, and reports whether r is over.
func (c *caller) ended(r *request) (bool, error) {
	err := c.call(c.test, r.address(), uintptr(unsafe.Pointer(&c.done)), noStatus)
	return c.done != 0, err
}

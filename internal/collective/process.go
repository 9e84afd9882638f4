package collective

import (
	"os"
	"strconv"
)

// Leave ends this process's part in a job, if it has joined one, and waits for the others to end theirs.
// cause is why its work failed, or nil. The chief speaks for the job: it gets its own cause or else another
// worker's, and the others get nil. Package distribute/mpi replaces it.
var Leave = func(cause error) error { return cause }

// Processes returns how many processes mpirun has started along with this one, or 0 if it has not started it.
func Processes() int {
	count, _ := strconv.Atoi(os.Getenv("OMPI_COMM_WORLD_SIZE"))
	return count
}

//go:build ignore

// Allreduce times sums over the workers that mpirun starts. The chief prints the median seconds for each number of
// bytes, on one line. workers.py builds it from the root of the repository, against the code there.
//
//	mpirun -np 2 allreduce BYTES...
package main

import (
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/openmpi"
)

func main() {
	if err := openmpi.Leave(measure(os.Args[1:])); err != nil {
		log.Fatal(err)
	}
}

func measure(sizes []string) error {
	world, err := openmpi.Join(collective.Settings{})
	if err != nil {
		return err
	}
	var medians []any
	for _, size := range sizes {
		bytes, err := strconv.Atoi(size)
		if err != nil {
			return err
		}
		// All workers must make as many calls, so their number comes from the size and not from a clock.
		values, times := make([]float32, bytes/4), make([]float64, min(max((256<<20)/(bytes+1), 5), 2000))
		for i := range times {
			start := time.Now()
			if err := world.SumFloats(values); err != nil {
				return err
			}
			times[i] = time.Since(start).Seconds()
		}
		slices.Sort(times)
		medians = append(medians, times[len(times)/2])
	}
	if world.Rank() == 0 {
		fmt.Println(medians...)
	}
	return nil
}

package openmpi

import "slices"

// seat is where a worker runs.
type seat struct {
	Host  string
	Cores []int // those that it may use; none if they are not known
}

// place is what a worker has of its machine.
type place struct {
	index, count, cores int
	hasOneThread        bool
}

// placeOf divides the threads that Go would use among the workers that may run on the same cores.
func placeOf(rank int, seats []seat, threads int) place {
	own, p, rivals := seats[rank], place{hasOneThread: threads == 1}, 0
	for other, s := range seats {
		if s.Host != own.Host {
			continue
		}
		if p.count++; other < rank {
			p.index++
		}
		if len(own.Cores) == 0 || slices.ContainsFunc(s.Cores, func(core int) bool { return slices.Contains(own.Cores, core) }) {
			rivals++
		}
	}
	p.cores = max(threads/rivals, 1)
	return p
}

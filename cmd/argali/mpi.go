//go:build mpi

package main

import _ "github.com/argali-ml/argali/distribute/mpi" // for the strategy multi_worker

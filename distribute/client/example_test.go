package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/distribute/client"
)

// The program imports distribute/mpi, and lies at the same path on both hosts.
func ExampleLaunch() {
	cluster := client.Cluster{Hosts: []string{"node1:2", "node2:2"}}
	count, err := client.Launch(context.Background(), cluster, func(context.Context) (int, error) {
		// Fit, Evaluate and Predict go here, with this strategy.
		worker, err := distribute.MultiWorker().Worker()
		return worker.Count, err
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("trained on", count, "workers")
}

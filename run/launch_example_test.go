package run_test

import (
	"context"
	"fmt"
	"log"

	"github.com/argali-ml/argali/distribute/client"
	"github.com/argali-ml/argali/run"
)

func ExampleLaunch() {
	cluster := client.Cluster{Hosts: []string{"node1", "node2"}, Command: []string{"/opt/argali", "worker"}, Dir: "/srv/training"}
	result, err := run.Launch(context.Background(), "run.yaml", cluster, run.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("the model is here, in", result.ModelPath)
}

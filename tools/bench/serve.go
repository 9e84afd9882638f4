//go:build ignore

// Serve starts argali serve on loopback and loads it from many clients, each of which waits for one answer
// before it asks again. One request in twenty is malformed, the model's file is broken once and replaced twice,
// and every answer is checked. It prints the rate, the latencies and, on Linux, the server's memory over time.
// From the root of the repository:
//
//	go build ./cmd/argali
//	go run tools/bench/serve.go -argali ./argali [-model table|image] [-clients 64] [-duration 1m] [-- FLAGS OF SERVE]
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/argali-ml/argali/internal/loadtest"
)

func main() {
	argali := flag.String("argali", "argali", "the command")
	kind := flag.String("model", "table", "table: 32 numbers through Dense layers of 128, 64 and 10; image: 28 by 28 pixels through two convolutions")
	clients := flag.Int("clients", 64, "connections")
	duration := flag.Duration("duration", time.Minute, "the least time")
	flag.Parse()
	if *clients < 1 || *duration < time.Second {
		log.Fatal("it takes at least one client and one second")
	}
	if err := run(context.Background(), *argali, *kind, *clients, *duration); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, argali, kind string, clients int, duration time.Duration) (err error) {
	folder, err := os.MkdirTemp("", "argali-serve")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	path := filepath.Join(folder, "model.keras")
	workload, err := loadtest.Prepare(ctx, kind, path)
	if err != nil {
		return err
	}

	server := exec.CommandContext(ctx, argali, append([]string{"serve", path, "--port", "0"}, flag.Args()...)...)
	server.Stderr = os.Stderr
	stdout, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return err
	}
	defer func() {
		if server.Process.Signal(os.Interrupt) != nil {
			_ = server.Process.Kill()
		}
		if unclean := server.Wait(); unclean != nil {
			err = errors.Join(err, fmt.Errorf("the server: %w", unclean))
		}
	}()
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return fmt.Errorf("the server gave no address: %w", err)
	}
	address, err := url.Parse(strings.TrimSpace(line))
	if err != nil {
		return err
	}

	sampling, stop := context.WithCancel(ctx)
	samples := make(chan []int, 1)
	go func() { samples <- sampleMemory(sampling, server.Process.Pid, duration/12) }()
	result, err := workload.Run(ctx, address.Host, clients, duration)
	if stop(); err != nil {
		return err
	}
	milliseconds := func(percent float64) float64 { return 1000 * result.Percentile(percent).Seconds() }
	fmt.Printf("%s model, %d clients, %.0f s: %d right answers, %d malformed requests, none wrong or dropped\n",
		kind, clients, result.Elapsed.Seconds(), len(result.Latencies), result.Malformed)
	fmt.Printf("good requests a second: %.0f\n", float64(len(result.Latencies))/result.Elapsed.Seconds())
	fmt.Printf("latency in ms: median %.2f, 99th percentile %.2f, most %.2f\n", milliseconds(50), milliseconds(99), milliseconds(100))
	fmt.Printf("the server's resident MiB every %v: %v\n", (duration / 12).Round(time.Millisecond), <-samples)
	return nil
}

func sampleMemory(ctx context.Context, pid int, interval time.Duration) (mebibytes []int) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return mebibytes
		case <-ticks:
		}
		var size, resident int
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
		if _, err := fmt.Sscan(string(text), &size, &resident); err == nil {
			mebibytes = append(mebibytes, resident*os.Getpagesize()>>20)
		}
	}
}

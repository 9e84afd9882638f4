package cli_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/argali-ml/argali/internal/loadtest"
	"github.com/argali-ml/argali/run/cli"
)

func TestServeUnderLoadAndThenShutDown(t *testing.T) {
	t.Chdir(t.TempDir())
	workload := must(loadtest.Prepare(t.Context(), "table", "model.keras"))
	for line, want := range map[string]string{
		"serve model.keras --port 0 --max-queue 0": "must be above 0",
		"serve model.keras --port 0 --host=":       "--host is empty",
		"serve model.keras --port 0 --name a/b":    "cannot hold a slash",
		"serve missing.keras --port 0":             "missing.keras: ",
	} {
		if status, _, stderr := argali(t.Context(), line); status == 0 || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d: %s", line, status, stderr)
		}
	}

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	stdout, printed := io.Pipe()
	ended := make(chan int, 1)
	go func() {
		ended <- cli.Run(ctx, strings.Fields("serve model.keras --port 0 --timeout 2m"), printed, io.Discard)
		_ = printed.Close()
	}()
	address := must(url.Parse(strings.TrimSpace(must(bufio.NewReader(stdout).ReadString('\n')))))
	if address.Hostname() != "127.0.0.1" || address.Path != "/v1/models/model" {
		t.Fatalf("it serves at %v", address)
	}
	result, err := workload.Run(t.Context(), address.Host, 64, time.Second)
	if err != nil || len(result.Latencies) == 0 {
		t.Errorf("after %d answers: %v", len(result.Latencies), err)
	}

	// The server asks for the body once the request is under way, and gets it only after it has stopped listening.
	body := `{"instances": [[` + strings.Repeat("1,", 31) + `1]]}`
	connection := must(new(net.Dialer).DialContext(t.Context(), "tcp", address.Host))
	defer func() { _ = connection.Close() }()
	reader := bufio.NewReader(connection)
	expect := func(want int) {
		response, err := http.ReadResponse(reader, nil)
		check(t, err)
		if check(t, response.Body.Close()); response.StatusCode != want {
			t.Fatalf("got %s, not %d", response.Status, want)
		}
	}
	must(fmt.Fprintf(connection, "POST %s:predict HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", address.Path, len(body)))
	expect(http.StatusContinue)
	for interrupt(); ; time.Sleep(10 * time.Millisecond) {
		other, err := new(net.Dialer).DialContext(t.Context(), "tcp", address.Host)
		if err != nil {
			break
		}
		check(t, other.Close())
	}
	must(io.WriteString(connection, body))
	expect(http.StatusOK)
	if status := <-ended; status != 0 {
		t.Errorf("it ended with status %d", status)
	}
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/argali-ml/argali/serve"
)

const mostBodyMiB = 1024

func serveCommand() *cobra.Command {
	var (
		options            serve.Options
		host               string
		port               uint16
		bodyMiB, memoryMiB uint32
	)
	c := &cobra.Command{
		Use:   "serve MODEL",
		Short: "Answer HTTP requests in TensorFlow Serving's REST protocol",
		Long: `MODEL is a .keras file, a run's output folder, a folder of checkpoints, an exported SavedModel, or a folder of
such folders with numbers for names. It is loaded again when it is replaced. The address goes to standard output.
Ctrl-C or SIGTERM ends the server once the requests under way are answered.`,
		Example: `  argali serve runs/fashion/model.keras
  curl -d '{"instances": [[1.0, 2.0]]}' localhost:8501/v1/models/model:predict`,
		Args:              takes,
		ValidArgsFunction: inOrder(files(modelEnding)),
		RunE: func(c *cobra.Command, args []string) error {
			switch {
			case bodyMiB < 1 || memoryMiB < 1 || options.MaxQueue < 1 || options.MaxBatch < 1 || options.Timeout <= 0:
				return misusef("--max-body-mib, --memory-mib, --max-queue, --max-batch and --timeout must be above 0")
			case bodyMiB > mostBodyMiB:
				return misusef("--max-body-mib must be at most %d, not %d", mostBodyMiB, bodyMiB)
			case strings.ContainsAny(options.Name, "/:"):
				return misusef("--name cannot hold a slash or a colon, as %q does", options.Name)
			case options.Predictor.Threads < 0 || options.Predictor.Calls < 0:
				return misusef("--threads and --calls must be 0 or more")
			}
			options.MaxBodyBytes, options.Predictor.MemoryBytes = int64(bodyMiB)<<20, int64(memoryMiB)<<20
			options.Logger = slog.New(slog.NewTextHandler(c.ErrOrStderr(), nil))
			ctx, stopWatching := context.WithCancel(c.Context())
			defer stopWatching()
			handler, err := serve.Open(ctx, args[0], options)
			if err != nil {
				return err
			}
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(int(port))))
			if err != nil {
				return err
			}
			if address, ok := listener.Addr().(*net.TCPAddr); ok && !address.IP.IsLoopback() {
				options.Logger.Warn("other machines can reach the server, which has no authentication and no TLS")
			}
			_, _ = fmt.Fprintf(c.OutOrStdout(), "http://%s/v1/models/%s\n", listener.Addr(), url.PathEscape(handler.Name()))
			return serveUntilDone(ctx, listener, handler, options)
		},
	}
	flags := c.Flags()
	flags.StringVar(&host, "host", "127.0.0.1", "the `address` to listen on; 0.0.0.0 opens the server to other machines")
	flags.Uint16Var(&port, "port", 8501, "the `port`, or 0 for any free one")
	flags.StringVar(&options.Name, "name", "", "the model's `name` in paths (default that of MODEL, less .keras)")
	flags.Uint32Var(&bodyMiB, "max-body-mib", 32, "the largest request, in `MiB`")
	flags.IntVar(&options.MaxQueue, "max-queue", 1024, "the most requests that wait; further ones get status 503")
	flags.IntVar(&options.MaxBatch, "max-batch", 64, "the most rows that requests are joined into")
	flags.DurationVar(&options.Timeout, "timeout", 30*time.Second, "the time to read and compute a request, and again to send its answer")
	flags.IntVar(&options.Predictor.Threads, "threads", 0, "the most threads that compute one batch (default all cores)")
	flags.IntVar(&options.Predictor.Calls, "calls", 0, "the most batches that are computed at a time (default one a core)")
	flags.Uint32Var(&memoryMiB, "memory-mib", 1024, "the most memory for computing one batch, in `MiB`")
	return c
}

// serveUntilDone serves until ctx ends, and then until the requests under way are answered.
func serveUntilDone(ctx context.Context, listener net.Listener, handler http.Handler, options serve.Options) error {
	server := &http.Server{
		Handler:        handler,
		ReadTimeout:    options.Timeout,
		WriteTimeout:   2 * options.Timeout,
		IdleTimeout:    2 * time.Minute, // longer than load balancers keep a connection, so that they close it first
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(options.Logger.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	options.Logger.Info("finishing the requests under way")
	// A request's own deadlines end it sooner.
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*options.Timeout+10*time.Second)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		return errors.Join(fmt.Errorf("some requests were cut off: %w", err), server.Close())
	}
	return nil
}

// Package serve answers HTTP requests with a model, in TensorFlow Serving's REST protocol.
//
//	handler, err := serve.Open(ctx, "churn.keras", serve.Options{})
//	mux.Handle("/v1/models/", handler)
//
// A client then posts {"instances": [{"age": 31, "plan": "basic"}]} to /v1/models/churn:predict. [New] serves a
// model that is in memory, such as one from go:embed.
//
// A [Handler] joins requests that arrive together into batches, bounds the memory and the time that
// they take, and changes its model without dropping one. It has no authentication and no TLS: those
// are for the server that mounts it. docs/serving.md describes the protocol.
package serve

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/argali-ml/argali/keras"
)

// Options adjust a [Handler]. The zero value of each is a default.
type Options struct {
	// Name is the model's in paths, as in /v1/models/NAME:predict. For [Open] it is that of the file,
	// less its ending, and for [New] "model".
	Name string
	// MaxBodyBytes is the largest body, also once it is unzipped: 32 MiB.
	MaxBodyBytes int64
	// MaxQueue is the most requests that wait to be computed: 1,024. Further ones get status 503.
	MaxQueue int
	// MaxBatch is the most rows that requests are joined into: 64. A larger request runs alone.
	MaxBatch int
	// Timeout is the time for reading a request and computing its answer, and again for sending that: 30 seconds.
	Timeout time.Duration
	// Predictor limits the threads and the memory of the computation.
	Predictor keras.PredictorOptions
	// Logger is told of reloads and of the model's failures, never of a request's values: [slog.Default].
	Logger *slog.Logger

	_ [0]func()
}

func (o Options) filled() (Options, error) {
	const mostBodyBytes = 1 << 30
	switch {
	case strings.ContainsAny(o.Name, "/:"):
		return o, fmt.Errorf("a model's name cannot hold a slash or a colon, as %q does", o.Name)
	case o.MaxBodyBytes < 0 || o.MaxBodyBytes > mostBodyBytes:
		return o, fmt.Errorf("the limit on a body must be from 0 to %d bytes, not %d", mostBodyBytes, o.MaxBodyBytes)
	case o.MaxQueue < 0 || o.MaxBatch < 0 || o.Timeout < 0:
		return o, fmt.Errorf("MaxQueue, MaxBatch and Timeout must be 0 or more, not %d, %d and %v", o.MaxQueue, o.MaxBatch, o.Timeout)
	}
	o.Name, o.Logger, o.Timeout = cmp.Or(o.Name, "model"), cmp.Or(o.Logger, slog.Default()), cmp.Or(o.Timeout, 30*time.Second)
	o.MaxBodyBytes, o.MaxQueue, o.MaxBatch = cmp.Or(o.MaxBodyBytes, 32<<20), cmp.Or(o.MaxQueue, 1024), cmp.Or(o.MaxBatch, 64)
	return o, nil
}

// Handler serves one model under /v1/models/. It needs no closing: [http.Server.Shutdown] waits for its requests.
type Handler struct {
	options Options
	current atomic.Pointer[version]
	// stale is set while the model on disk is one that could not be loaded.
	stale     atomic.Bool
	queue     queue
	room      room
	exchanges sync.Pool // of *exchange
}

// New returns a handler for a copy of the model as it is now.
func New(model *keras.Model, options Options) (*Handler, error) {
	h, err := newHandler(options)
	if err == nil {
		err = h.Replace(model)
	}
	if err != nil {
		return nil, err
	}
	return h, nil
}

func newHandler(options Options) (*Handler, error) {
	o, err := options.filled()
	if err != nil {
		return nil, err
	}
	h := &Handler{options: o, exchanges: sync.Pool{New: newExchange}}
	h.queue.maxWaiting, h.queue.maxRows, h.queue.maxWorkers = o.MaxQueue, o.MaxBatch, cmp.Or(o.Predictor.Calls, runtime.GOMAXPROCS(0))
	h.room.size = max(leastRoom, bodiesAtOnce*o.MaxBodyBytes)
	return h, nil
}

var errNoHandler = errors.New("the handler was not made by New or Open")

// Replace serves a copy of another model from now on, as version 1. Requests under way finish with the
// old one. After an error nothing has changed.
func (h *Handler) Replace(model *keras.Model) error {
	if h == nil || h.options.Logger == nil {
		return errNoHandler
	}
	return h.install(model, 1)
}

// Name returns the model's name in paths.
func (h *Handler) Name() string {
	if h == nil {
		return ""
	}
	return h.options.Name
}

// ServeHTTP answers a request for predictions, for the model's status or for its metadata.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h == nil || h.current.Load() == nil {
		http.Error(w, errNoHandler.Error(), http.StatusInternalServerError)
		return
	}
	w.Header()["Content-Type"] = []string{"application/json"}
	if err := h.answer(w, r); err != nil {
		// net/http reads on to the end of a body that was left, and would wait for it without limit.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(min(h.options.Timeout, time.Second)))
		h.fail(w, err)
	}
}

package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/argali-ml/argali/keras"
)

// failure is an error that is fit for a client: it holds none of a request's values.
type failure struct {
	status  int
	message string
}

func (f *failure) Error() string { return f.message }

func failf(status int, format string, args ...any) error {
	return &failure{status, fmt.Sprintf(format, args...)}
}

func invalidf(format string, args ...any) error { return failf(http.StatusBadRequest, format, args...) }

var (
	errQueueFull = failf(http.StatusServiceUnavailable, "the queue of requests is full; try again")
	errNoRoom    = failf(http.StatusServiceUnavailable, "the requests under way have taken all the memory that they may; try again")
)

// statusClientGone is what TensorFlow Serving gives for a cancelled request.
const statusClientGone = 499

// fail answers with TensorFlow Serving's form of error.
func (h *Handler) fail(w http.ResponseWriter, err error) {
	f, known := errors.AsType[*failure](err)
	switch _, badInput := errors.AsType[*keras.InputError](err); {
	case known:
	case badInput:
		f = &failure{http.StatusBadRequest, err.Error()}
	case errors.Is(err, os.ErrDeadlineExceeded):
		f = &failure{http.StatusRequestTimeout, fmt.Sprintf("the body did not arrive within %v", h.options.Timeout)}
	case errors.Is(err, context.DeadlineExceeded):
		f = &failure{http.StatusGatewayTimeout, fmt.Sprintf("the request was not answered within %v", h.options.Timeout)}
	case errors.Is(err, context.Canceled):
		f = &failure{statusClientGone, "the request was cancelled"}
	default:
		h.options.Logger.Error("a prediction failed", "model", h.options.Name, "error", err)
		f = &failure{http.StatusInternalServerError, "the model failed; the server's log has the reason"}
	}
	if f.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(f.status)
	_, _ = fmt.Fprintf(w, "{\"error\":%s}\n", quote(f.message))
}

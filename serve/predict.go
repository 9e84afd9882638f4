package serve

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/argali-ml/argali/internal/prim"
)

const (
	// bodiesAtOnce is how many of the largest bodies fit the memory of all requests under way.
	bodiesAtOnce = 8
	// leastRoom keeps a low limit on bodies from limiting the number of clients, or the answers.
	leastRoom = 256 << 20
	// firstRead is the most memory that a body gets before any of it has come.
	firstRead = 32 << 10
)

// room counts the bytes of the bodies and the answers that are held.
type room struct {
	size int64
	used atomic.Int64
}

// exchange is the memory of one predict request.
type exchange struct {
	body    []byte
	request request
	job     job
	answer  answer
	room    *room
	held    int64
}

func newExchange() any { return &exchange{job: job{done: make(chan struct{}, 1)}} }

// oversized reports whether the memory is that of a far larger request, which is not worth keeping.
func (x *exchange) oversized() bool { return cap(x.body) > max(4*len(x.body), 4*firstRead) }

func (x *exchange) hold(bytes int64) error {
	if x.room.used.Add(bytes) > x.room.size {
		x.room.used.Add(-bytes)
		return errNoRoom
	}
	x.held += bytes
	return nil
}

func (h *Handler) predict(w http.ResponseWriter, r *http.Request, model *version) error {
	deadline := time.Now().Add(h.options.Timeout)
	ctx, cancel := context.WithDeadline(r.Context(), deadline)
	defer cancel()
	// A writer that is not net/http's own may have no deadlines.
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(deadline)
	_ = connection.SetWriteDeadline(deadline.Add(h.options.Timeout))

	x, abandoned := h.exchanges.Get().(*exchange), false
	x.room, x.held = &h.room, 0
	defer func() {
		if h.room.used.Add(-x.held); !abandoned && !x.oversized() {
			x.job, x.answer.to = job{done: x.job.done}, nil
			h.exchanges.Put(x)
		}
	}()
	if err := x.read(r, h.options.MaxBodyBytes); err != nil {
		return err
	}
	_ = connection.SetReadDeadline(time.Time{}) // or its passing would look as if the client had gone
	if err := x.request.parse(x.body, model); err != nil {
		return err
	}
	x.job.ctx, x.job.model, x.job.inputs = ctx, model, x.request.arrays
	if err := h.queue.do(&x.job); err != nil {
		abandoned = true
		return err
	}
	if err := x.admitAnswer(); err != nil {
		return err
	}
	x.answer.to = w
	x.answer.write(model, x.job.outputs, x.request.byRow)
	if !x.answer.begun {
		w.Header()["Content-Length"] = []string{strconv.Itoa(len(x.answer.text))}
	}
	x.answer.flush()
	return nil
}

// read takes memory for the body as it arrives, since its stated length costs a client nothing.
func (x *exchange) read(r *http.Request, limit int64) error {
	tooLarge := func() error {
		return failf(http.StatusRequestEntityTooLarge, "the body has more than the %d bytes that are allowed", limit)
	}
	from, length := io.Reader(r.Body), r.ContentLength
	if from == nil {
		from = http.NoBody // a request that no server made
	}
	if length > limit {
		return tooLarge()
	}
	switch strings.ToLower(r.Header.Get("Content-Encoding")) {
	case "", "identity":
	case "gzip":
		unzipped, err := gzip.NewReader(from)
		if err != nil {
			return unreadable(err)
		}
		from, length = unzipped, -1
	default:
		return failf(http.StatusUnsupportedMediaType, "the only Content-Encoding is gzip")
	}
	if length < 0 {
		length = limit
	}
	// One byte more finds the end, or an excess.
	for x.body = x.body[:0]; int64(len(x.body)) <= limit; {
		if int64(len(x.body)) == x.held {
			size := max(x.held+1, min(max(2*x.held, firstRead), length+1))
			if err := x.hold(size - x.held); err != nil {
				return err
			}
			if int64(cap(x.body)) < size {
				x.body = append(make([]byte, 0, size), x.body...)
			}
		}
		n, err := from.Read(x.body[len(x.body):x.held])
		if x.body = x.body[:len(x.body)+n]; err == io.EOF && int64(len(x.body)) <= limit {
			return nil
		} else if err != nil && err != io.EOF {
			return unreadable(err)
		}
		if int64(len(x.body)) > length {
			length = limit // something before this handler has changed the body
		}
	}
	return tooLarge()
}

func unreadable(err error) error {
	if outer, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return failf(http.StatusRequestEntityTooLarge, "the body has more than the %d bytes that are allowed", outer.Limit)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return invalidf("the body is cut short, or is not in the encoding that it states")
}

// admitAnswer checks that the job's outputs can be sent, and counts their memory.
func (x *exchange) admitAnswer() error {
	if x.job.err != nil {
		return x.job.err
	}
	var bytes int64
	for i, out := range x.job.outputs {
		typ := (*prim.Array)(out).Type()
		if x.request.byRow && (len(typ.Shape) == 0 || typ.Shape[0] != x.job.rows()) {
			return invalidf(`output %q has shape %v, and so nothing for each of %d instances; send "inputs"`, x.job.model.outputs[i].Name, typ.Shape, x.job.rows())
		}
		bytes += int64(typ.Footprint())
	}
	if x.held+bytes > x.room.size {
		return invalidf("the answer has %d bytes, but a request and its answer may have %d; send fewer rows", bytes, x.room.size)
	}
	return x.hold(bytes)
}

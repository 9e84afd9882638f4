package serve

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	kit "github.com/argali-ml/argali/internal/testkit"
	"github.com/argali-ml/argali/keras"
	"github.com/argali-ml/argali/layers"
	"github.com/argali-ml/argali/ops"
)

var oneThread = keras.PredictorOptions{Threads: 1, Calls: 1}

// backlog queues requests behind a worker that seems busy. release lets it work, and returns the answers.
func backlog(h *Handler, bodies ...string) (release func() []string) {
	h.queue.workers = 1
	var clients sync.WaitGroup
	answers := make([]string, len(bodies))
	for i, body := range bodies {
		clients.Go(func() { answers[i] = ask(h, predictPath, `{"instances": `+body+`}`) })
		synctest.Wait()
	}
	return func() []string {
		h.queue.work()
		clients.Wait()
		return answers
	}
}

// batchesOf returns the rows of the requests in each batch that the backlog would make.
func batchesOf(h *Handler) (batches [][]int) {
	trial := queue{maxRows: h.queue.maxRows, waiting: slices.Clone(h.queue.waiting)}
	for batch := trial.next(nil); len(batch) > 0; batch = trial.next(nil) {
		var rows []int
		for _, j := range batch {
			rows = append(rows, j.rows())
		}
		batches = append(batches, rows)
	}
	return batches
}

func TestRequestsOfOneShapeAndModelAreJoined(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := handlerOf(scaling(2), Options{MaxBatch: 4, Predictor: oneThread})
		release := backlog(h, "[[1]]", "[[2, 3]]", "[[4], [5]]", "[[6], [7]]", "[[8]]", "[[1], [1], [1], [1], [1]]")
		kit.Check(t, h.Replace(scaling(10)))
		later := make(chan string)
		go func() { later <- ask(h, predictPath, `{"inputs": [[9]]}`) }()
		synctest.Wait()
		wantAnswer(t, fmt.Sprint(batchesOf(h)), "[[1 2 1] [1] [2] [5] [1]]")
		got := strings.NewReplacer(`200 {"predictions":`, "", "}", "", ".0", "").Replace(strings.Join(release(), " "))
		wantAnswer(t, got, "[[2]] [[4,6]] [[8],[10]] [[12],[14]] [[16]] [[2],[2],[2],[2],[2]]")
		wantAnswer(t, <-later, `200 {"outputs":[[90.0]]}`)
	})
}

func TestRowsThatDependOnEachOtherAreNotJoined(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := keras.Input("x", 1)
		centred := kit.Must(keras.NewModel(keras.Tensors{x}, keras.Tensors{ops.Subtract(x, ops.Mean(x, 0))}))
		answers := backlog(handlerOf(centred, Options{Predictor: oneThread}), "[[1], [3]]", "[[100]]")()
		wantAnswer(t, answers[0]+answers[1], `200 {"predictions":[[-1.0],[1.0]]}200 {"predictions":[[0.0]]}`)
	})
}

func TestABadRequestSpoilsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lookup := &layers.StringLookup{Vocabulary: []string{"a", "b"}, NumOOVIndices: new(0)}
		h := handlerOf(kit.Must(keras.NewSequential(keras.InputWith(keras.InputOptions{Name: "x", DType: keras.String}), lookup)), Options{Predictor: oneThread})
		release := backlog(h, `["b"]`, `["a", "4711"]`, `["a"]`)
		wantAnswer(t, fmt.Sprint(batchesOf(h)), "[[1 2 1]]")
		answers := release()
		wantAnswer(t, answers[0]+answers[2], `200 {"predictions":[1]}200 {"predictions":[0]}`)
		wantFailure(t, answers[1], 400, `input "x", row 1:`)
	})
}

func TestAFullQueueRefusesAndALongWaitEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := handlerOf(scaling(2), Options{MaxQueue: 2, Timeout: time.Minute, Predictor: oneThread})
		release := backlog(h, "[[1]]", "[[2]]", "[[3]]")
		time.Sleep(time.Minute)
		synctest.Wait()
		if len(h.queue.waiting) > 0 || h.room.used.Load() != 0 {
			t.Errorf("%d requests and %d bytes are left", len(h.queue.waiting), h.room.used.Load())
		}
		answers := release()
		wantFailure(t, answers[0], 504, "within 1m0s")
		wantFailure(t, answers[1], 504, "within 1m0s")
		wantFailure(t, answers[2], 503, "queue")
		wantAnswer(t, ask(h, predictPath, `{"inputs": [[1]]}`), `200 {"outputs":[[2.0]]}`)
	})
}

// pipeListener hands out connections in memory, on which a test's clock governs the deadlines.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if connection, open := <-l; open {
		return connection, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error   { close(l); return nil }
func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func TestAStalledClientHoldsNothingForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := handlerOf(scaling(2), Options{Predictor: oneThread})
		server, listener := &http.Server{Handler: h}, make(pipeListener)
		go func() { _ = server.Serve(listener) }()
		send := func(body string, length int) net.Conn {
			near, far := net.Pipe()
			listener <- far
			kit.Must(fmt.Fprintf(near, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", predictPath, length, body))
			return near
		}
		long := `{"inputs": [[` + strings.Repeat("1,", 50_000) + "1]]}"
		deaf, mute := send(long, len(long)), send(`{"inst`, 30<<20)
		synctest.Wait()
		if used := h.room.used.Load(); used < int64(len(long)) || used > 1<<20 {
			t.Errorf("the two hold %d bytes", used)
		}
		response, err := http.ReadResponse(bufio.NewReader(mute), nil)
		kit.Check(t, err)
		wantFailure(t, fmt.Sprint(response.StatusCode, " ", string(kit.Must(io.ReadAll(response.Body)))), 408, "within 30s")
		time.Sleep(time.Minute)
		if used := h.room.used.Load(); used != 0 {
			t.Errorf("they still hold %d bytes", used)
		}
		kit.Check(t, errors.Join(response.Body.Close(), deaf.Close(), mute.Close(), server.Close()))
	})
}

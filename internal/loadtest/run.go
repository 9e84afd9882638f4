package loadtest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// malformedShare is how many requests there are to one that is malformed.
const malformedShare = 20

// Result is what a run saw. It ends at the first wrong answer, so all that are counted were right.
type Result struct {
	// Latencies are those of the good requests, from the least.
	Latencies []time.Duration
	Malformed int
	Elapsed   time.Duration
}

// Percentile returns the latency that so many in a hundred stay within.
func (r Result) Percentile(p float64) time.Duration {
	return r.Latencies[int(p/100*float64(len(r.Latencies)-1))]
}

// run is the state that the clients share.
type run struct {
	*Workload
	address string
	// offered counts the models that have been put in place after the first, and served those that have
	// answered. Generation n is model n%2.
	offered, served atomic.Int64
	stop            atomic.Bool
}

// Run loads the server at host:port for at least the given time. After a quarter of it the model's file
// is cut short, at half it is overwritten with the other model, and at three quarters the first is renamed
// over it. Each step waits until the server has shown that it noticed.
func (w *Workload) Run(ctx context.Context, address string, clients int, duration time.Duration) (Result, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r, start, all := &run{Workload: w, address: address}, time.Now(), make([]client, clients)
	var running sync.WaitGroup
	for i := range all {
		all[i] = client{run: r, random: rand.New(rand.NewPCG(uint64(i), 0))}
		running.Go(func() {
			if err := all[i].loop(ctx); err != nil {
				fail(fmt.Errorf("client %d: %w", i, err))
			}
		})
	}
	if err := r.conduct(ctx, start, duration); err != nil {
		fail(err)
	}
	r.stop.Store(true)
	running.Wait()
	result := Result{Elapsed: time.Since(start)}
	for _, c := range all {
		result.Latencies, result.Malformed = append(result.Latencies, c.latencies...), result.Malformed+c.malformed
	}
	slices.Sort(result.Latencies)
	return result, context.Cause(ctx)
}

func (r *run) conduct(ctx context.Context, start time.Time, duration time.Duration) error {
	// await ends at so many quarters of the time, or later if that is when done holds.
	await := func(quarters time.Duration, what string, done func() bool) error {
		for asked := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
			if ctx.Err() != nil || time.Since(asked) > 2*time.Minute {
				return fmt.Errorf("the server never %s", what)
			}
		}
		select {
		case <-time.After(time.Until(start.Add(quarters * duration / 4))):
		case <-ctx.Done():
		}
		return nil
	}
	switched := func() bool { return r.served.Load() == r.offered.Load() }
	for _, step := range []func() error{
		func() error { return await(1, "started", switched) },
		func() error { return os.WriteFile(r.path, r.files[1][:len(r.files[1])/2], 0o666) },
		func() error {
			return await(2, "reported the broken file", func() bool { return r.reportsFailure(ctx) })
		},
		func() error { r.offered.Add(1); return os.WriteFile(r.path, r.files[1], 0o666) },
		func() error { return await(3, "served the second model", switched) },
		func() error { return os.WriteFile(r.path+".new", r.files[0], 0o666) },
		func() error { r.offered.Add(1); return os.Rename(r.path+".new", r.path) },
		func() error { return await(4, "served the first model again", switched) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) reportsFailure(ctx context.Context) bool {
	c := client{run: r}
	defer c.close()
	_, err := c.send(ctx, &request{wire: []byte("GET /v1/models/model HTTP/1.1\r\nHost: localhost\r\n\r\n")})
	return err == nil && bytes.Contains(c.body.Bytes(), []byte("could not be loaded"))
}

// client keeps one connection and writes prepared bytes to it, so that it takes little from a server on
// the same cores, and no retry hides a dropped request.
type client struct {
	*run
	random     *rand.Rand
	connection net.Conn
	reader     *bufio.Reader
	body       bytes.Buffer
	// checked has for each good request the last answer that was parsed, and whose it was.
	checked [requests]struct {
		body  []byte
		model int
	}
	latencies []time.Duration
	malformed int
}

func (c *client) loop(ctx context.Context) (err error) {
	defer c.close()
	for err == nil && !c.stop.Load() && ctx.Err() == nil {
		if c.random.IntN(malformedShare) == 0 {
			err = c.sendBad(ctx, c.random.IntN(len(c.bad)))
		} else {
			err = c.sendGood(ctx, c.random.IntN(len(c.good)))
		}
	}
	return err
}

func (c *client) sendGood(ctx context.Context, i int) error {
	oldest, asked := c.served.Load(), time.Now()
	status, err := c.send(ctx, &c.good[i])
	c.latencies = append(c.latencies, time.Since(asked))
	if err != nil {
		return fmt.Errorf("request %d was dropped: %w", i, err)
	}
	checked, body := &c.checked[i], c.body.Bytes()
	if status != http.StatusOK {
		return fmt.Errorf("request %d got status %d: %s", i, status, body)
	}
	if checked.body == nil || !bytes.Equal(body, checked.body) {
		if checked.model, err = c.good[i].modelOf(body); err != nil {
			return fmt.Errorf("request %d got a wrong answer: %w: %.300s", i, err, body)
		}
		checked.body = append(checked.body[:0], body...)
	}
	if int64(checked.model) != oldest%2 {
		if c.offered.Load() == oldest {
			return fmt.Errorf("request %d was answered by the model that had been replaced", i)
		}
		c.served.CompareAndSwap(oldest, oldest+1)
	}
	return nil
}

func (c *client) sendBad(ctx context.Context, i int) error {
	c.malformed++
	status, err := c.send(ctx, &c.bad[i])
	if err != nil || status == hangUp {
		return err
	}
	var answer struct{ Error string }
	if body := c.body.Bytes(); status != c.bad[i].status || json.Unmarshal(body, &answer) != nil || answer.Error == "" || bytes.Contains(body, []byte(secret)) {
		return fmt.Errorf("malformed request %d got status %d: %s", i, status, body)
	}
	return nil
}

// send leaves the answer in c.body.
func (c *client) send(ctx context.Context, r *request) (status int, err error) {
	if c.connection == nil {
		if c.connection, err = new(net.Dialer).DialContext(ctx, "tcp", c.address); err != nil {
			return 0, err
		}
		c.reader = bufio.NewReader(c.connection)
	}
	_ = c.connection.SetDeadline(time.Now().Add(2 * time.Minute))
	if _, err := c.connection.Write(r.wire); err != nil || r.status == hangUp {
		c.close()
		return hangUp, err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	c.body.Reset()
	if _, err = io.Copy(&c.body, response.Body); response.Close {
		c.close()
	}
	return response.StatusCode, err
}

func (c *client) close() {
	if c.connection != nil {
		_ = c.connection.Close()
		c.connection = nil
	}
}

package keras

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/argali-ml/argali/distribute"
	"github.com/argali-ml/argali/internal/collective"
	"github.com/argali-ml/argali/internal/distributedoor"
)

var strategies = distributedoor.Open[distribute.Strategy]()

// crew is the workers that make one call of Fit, Evaluate or Predict together. A nil one is a process on its own.
//
// Whatever the workers do together starts with a roll call. One that fails in between answers the next roll
// call to say so, and then all return its error. So none is left waiting, and all stop at the same step.
type crew struct {
	world    collective.World
	sharding distribute.Sharding
	// own is this worker's context. The loops watch another, which interrupt ends on all workers alike.
	own       context.Context //nolint:containedctx // a crew lasts for one call
	interrupt context.CancelFunc
	// listening is set if any worker has callbacks.
	listening bool
	// versions are those that the variables had when they were last known to be equal on all workers.
	versions map[*Variable]uint64
	left     bool
	answers  answers
}

// answers are what the workers add up at a roll call.
type answers [6]int64

const (
	failedAnswer = iota
	interruptedAnswer
	topicAnswer
	topicSquareAnswer
	// These two mean what the topic says.
	countAnswer
	digestAnswer
)

// topic says which roll call it is, so that workers who have parted ways find out.
type topic int64

const (
	gatherTopic topic = iota + 1
	broadcastTopic
	batchTopic
	eventTopic
	variablesTopic
	endTopic
)

// together runs work with the crew of a strategy, and a context that ends on all its workers at the same point.
func together(ctx context.Context, strategy distribute.Strategy, work func(context.Context, *crew) error) error {
	world, err := strategies.World(strategy)
	switch {
	case err != nil:
		return err
	case ctx == nil:
		return errors.New("got a nil context")
	case world == nil || world.Size() == 1:
		return work(ctx, nil)
	}
	shared, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	c := &crew{world: world, own: ctx, interrupt: interrupt, versions: map[*Variable]uint64{}}
	return c.leave(work(shared, c))
}

func (c *crew) worker() distribute.Worker {
	if c == nil {
		return distribute.Worker{Count: 1}
	}
	return distribute.Worker{Index: c.world.Rank(), Count: c.world.Size()}
}

func (c *crew) isChief() bool { return c.worker().IsChief() }

// progress silences all but the chief.
func (c *crew) progress(to io.Writer) io.Writer {
	if c.isChief() {
		return to
	}
	return io.Discard
}

// sharedError is one that all workers have heard of.
type sharedError struct{ error }

func (e *sharedError) Unwrap() error { return e.error }

var errOutOfStep = &sharedError{errors.New("the workers are out of step; all must make the same calls of Fit, Evaluate and Predict, and freeze the same layers")}

// call holds a roll call, and returns the sums of the workers' counts and digests.
func (c *crew) call(about topic, count, digest int64) (counts, digests int64, err error) {
	c.answers = answers{topicAnswer: int64(about), topicSquareAnswer: int64(about * about), countAnswer: count, digestAnswer: digest}
	c.answers[interruptedAnswer] = oneIf(c.own.Err() != nil)
	if err := c.world.SumInts(c.answers[:]); err != nil {
		return 0, 0, &sharedError{err}
	}
	// With the squares, each worker comes to the same verdict.
	switch size := int64(c.world.Size()); {
	case c.answers[failedAnswer] > 0:
		return 0, 0, c.compareErrors(nil)
	case c.answers[topicAnswer] != size*int64(about) || c.answers[topicSquareAnswer] != size*int64(about*about):
		return 0, 0, errOutOfStep
	case c.answers[interruptedAnswer] > 0:
		c.interrupt()
	}
	return c.answers[countAnswer], c.answers[digestAnswer], nil
}

// leave ends the work with err, which may be nil, and returns the error that the whole crew ends with.
func (c *crew) leave(err error) error {
	if _, shared := errors.AsType[*sharedError](err); c == nil || c.left || shared {
		return err
	}
	if c.left = true; err == nil {
		_, _, err = c.call(endTopic, 0, 0)
		return err
	}
	c.answers = answers{failedAnswer: 1}
	if broken := c.world.SumInts(c.answers[:]); broken != nil {
		return &sharedError{err}
	}
	return c.compareErrors(err)
}

// The first byte of a worker's error says what it is about.
const (
	aboutData       = 'd'
	aboutValidation = 'v'
	aboutOther      = 'o'
)

// compareErrors returns the worker's own error, or else the first of another.
func (c *crew) compareErrors(own error) error {
	var report []byte
	isOwn := own != nil && !errors.Is(own, collective.ErrElsewhere)
	switch fault, inData := errors.AsType[*DataError](own); {
	case inData && fault.Validation:
		report = fmt.Append([]byte{aboutValidation}, fault.Err)
	case inData:
		report = fmt.Append([]byte{aboutData}, fault.Err)
	case isOwn:
		report = fmt.Append([]byte{aboutOther}, own)
	}
	reports, err := c.world.AllGather(report)
	worker := slices.IndexFunc(reports, func(report []byte) bool { return len(report) > 0 })
	if isOwn || worker < 0 {
		return &sharedError{cmp.Or(own, err, collective.ErrElsewhere)}
	}
	err = fmt.Errorf("worker %d: %s", worker, reports[worker][1:])
	if about := reports[worker][0]; about != aboutOther {
		err = &DataError{Validation: about == aboutValidation, Err: err}
	}
	return &sharedError{err}
}

// gather returns the data of each worker.
func (c *crew) gather(data []byte) ([][]byte, error) {
	if _, _, err := c.call(gatherTopic, 0, 0); err != nil {
		return nil, err
	}
	return c.world.AllGather(data)
}

// fromChief returns the chief's data on all workers.
func (c *crew) fromChief(data []byte) ([]byte, error) {
	if c == nil {
		return data, nil
	}
	if !c.isChief() {
		data = nil
	}
	size, _, err := c.call(broadcastTopic, int64(len(data)), 0)
	if err != nil || size == 0 {
		return nil, err
	}
	if !c.isChief() {
		data = make([]byte, size)
	}
	return data, c.world.Broadcast(data)
}

// confer follows an event. If a callback of any worker has asked to stop, all do.
func (c *crew) confer(after EventKind, stop *bool) error {
	// A step starts with a roll call of its own.
	if c == nil || !c.listening || after == TrainBatchBegin {
		return nil
	}
	asked, _, err := c.call(eventTopic, oneIf(*stop), 0)
	*stop = asked > 0
	return err
}

package launch

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	// frameBytes keeps a line within what mpirun forwards in one piece.
	frameBytes = 2250
	// sumMark starts the last frame, which holds the checksum of the others.
	sumMark = "="
	// abortPrefix starts the lines of a worker that ends the job.
	abortPrefix = "argali: "
	keptLines   = 12
	longestLine = 1 << 16
)

// outcome is what the chief tells the client.
type outcome struct {
	Result []byte
	// Failure is the text of the job's error, and Checkpoint where it has saved if it was interrupted.
	Failure, Checkpoint string
}

func writeOutcome(w io.Writer, token string, o outcome) error {
	encoded, err := encode(o)
	if err != nil {
		return err
	}
	for frame := range slices.Chunk(encoded, frameBytes) {
		if _, err := fmt.Fprintln(w, token+base64.RawStdEncoding.EncodeToString(frame)); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintln(w, token+sumMark+checksum(encoded))
	return err
}

func checksum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// lines is a writer that hands on whole lines.
type lines struct {
	partial []byte
	take    func(line string)
}

func (l *lines) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		if l.partial = append(l.partial, part...); bytes.HasSuffix(part, []byte("\n")) || len(l.partial) > longestLine {
			l.flush()
		}
	}
	return len(p), nil
}

func (l *lines) flush() {
	if len(l.partial) > 0 {
		l.take(strings.TrimRight(string(l.partial), "\r\n"))
		l.partial = l.partial[:0]
	}
}

// listener sorts what mpirun prints into the outcome, the cause of a failure, and progress.
type listener struct {
	stdout, stderr lines
	// over is closed once the job is known to have ended, or to be ending.
	over chan struct{}
	end  func()

	mutex    sync.Mutex
	token    string
	progress io.Writer
	encoded  []byte
	sum      string
	aborts   []string
	death    string
	last     []string
}

func newListener(token string, progress io.Writer) *listener {
	l := &listener{token: token, progress: progress, over: make(chan struct{})}
	l.end = sync.OnceFunc(func() { close(l.over) })
	if progress == nil {
		l.progress = os.Stderr
	}
	l.stdout.take, l.stderr.take = l.takeOutput, l.takeMessage
	return l
}

func (l *listener) show(line string) { _, _ = fmt.Fprintln(l.progress, line) } // the job goes on unwatched

func (l *listener) takeOutput(line string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	before, frame, marked := strings.Cut(line, l.token)
	switch {
	case !marked:
		l.show(line)
	case strings.HasPrefix(frame, sumMark):
		l.sum = frame[len(sumMark):]
		l.end()
	default:
		// The program may have left a line unfinished.
		if before != "" && len(l.encoded) == 0 {
			l.show(before)
		}
		l.encoded, _ = base64.RawStdEncoding.AppendDecode(l.encoded, []byte(frame)) // the checksum tells of damage
	}
}

var (
	endPattern   = regexp.MustCompile(`^MPI_ABORT was invoked on rank |Per user-direction, the job has been aborted`)
	deathPattern = regexp.MustCompile(`noticed that process rank (\d+) with PID \d+ on node (\S+) exited on (signal .*)\.`)
)

func (l *listener) takeMessage(line string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.show(line)
	if text, ok := strings.CutPrefix(line, abortPrefix); ok && !slices.Contains(l.aborts, text) && len(l.aborts) < keptLines {
		l.aborts = append(l.aborts, text)
	}
	if endPattern.MatchString(line) {
		l.end()
	}
	if parts := deathPattern.FindStringSubmatch(line); parts != nil {
		l.death = fmt.Sprintf("worker %s (on %s) has died of %s", parts[1], parts[2], parts[3])
	}
	if strings.Trim(line, "- ") != "" {
		l.last = append(l.last[max(len(l.last)+1-keptLines, 0):], line)
	}
}

// outcome is called once mpirun has ended, with its error.
func (l *listener) outcome(ended error) (outcome, error) {
	l.stdout.flush()
	l.stderr.flush()
	switch cause := cmp.Or(strings.Join(l.aborts, "\n"), l.death); {
	case l.sum == checksum(l.encoded):
		return decode[outcome](l.encoded)
	case l.sum != "":
		return outcome{}, errors.New("the job has ended, but other output has garbled its result on the way to the client")
	case cause != "":
		return outcome{}, errors.New(cause)
	case ended == nil:
		return outcome{}, errors.New("the workers have ended with no result: their command must lead to the same launch as the client's")
	}
	return outcome{}, fmt.Errorf("mpirun has failed with %w%s", ended, strings.Join(slices.Concat([]string{""}, l.last), "\n"))
}

package keras

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/argali-ml/argali/data"
	"github.com/argali-ml/argali/internal/progress"
)

// report shows how a run of batches is going: a bar on a terminal, and nothing elsewhere.
type report struct {
	to      io.Writer
	title   string
	bar     *progress.Bar
	started time.Time
	steps   int
	earlier int // the steps of a resumed epoch that another process took
}

// newReport starts a report on a pass over batches, or over at most limit of them.
func newReport(to io.Writer, title string, batches data.Dataset[data.Batch], limit int) *report {
	total, known := batches.Len()
	if !known || limit > 0 && limit < total {
		total = limit
	}
	return startReport(to, title, total)
}

func startReport(to io.Writer, title string, total int) *report {
	if to == nil {
		to = os.Stderr
	}
	return &report{to: to, title: title, started: time.Now(), bar: progress.New(to, progress.Options{Total: int64(total), Description: title})}
}

// skip counts steps that were taken before a resume.
func (r *report) skip(steps int) {
	r.steps, r.earlier = steps, steps
	r.bar.Add(int64(steps))
}

// step counts a batch. If j is not nil, the bar shows its metrics.
func (r *report) step(j *job) {
	r.steps++
	if j != nil && r.bar.Due() {
		if running, err := j.results(""); err == nil {
			r.bar.Describe(r.title + " - " + running.String())
		}
	}
	r.bar.Add(1)
}

// end takes the bar away, and returns how long the batches took.
func (r *report) end() time.Duration {
	r.bar.Close()
	return time.Since(r.started)
}

// summarize prints the line that remains of an epoch.
func (r *report) summarize(took time.Duration, logs entries) {
	// A closed pipe is no reason to lose a training run.
	_, _ = fmt.Fprintf(r.to, "%s - %d steps - %v - %v/step - %v\n", r.title, r.steps, rounded(took), rounded(took/time.Duration(max(r.steps-r.earlier, 1))), logs)
}

// rounded keeps three digits.
func rounded(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for d/unit >= 1000 && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit)
}

package progress

import (
	"fmt"
	"strings"
	"time"
)

// status words the work done, as in 20% |████      | (20/100, 10 steps/s) [2s:8s]. The libraries that do so
// link an HTTP server, which every program with a model would then carry.
func (o Options) status(done int64, elapsed time.Duration) string {
	rate := float64(done) / max(elapsed, time.Microsecond).Seconds()
	count, speed := fmt.Sprint(done), fmt.Sprintf("%.0f steps/s", rate)
	switch {
	case o.Bytes:
		count, speed = size(float64(done)), size(rate)+"/s"
	case rate < 10:
		speed = fmt.Sprintf("%.2g steps/s", rate)
	}
	if o.Total <= 0 {
		return fmt.Sprintf("(%s, %s) [%v]", count, speed, elapsed.Round(time.Second))
	}
	if count = fmt.Sprintf("%d/%d", done, o.Total); o.Bytes {
		scale, _ := unitOf(float64(o.Total))
		count = fmt.Sprintf("%.1f/%s", float64(done)/scale, size(float64(o.Total)))
	}
	done = min(done, o.Total)
	filled, left := int(gaugeWidth*done/o.Total), "?"
	if seconds := float64(o.Total-done) / rate; seconds < 1e9 {
		left = time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
	}
	return fmt.Sprintf("%d%% |%-*s| (%s, %s) [%v:%s]", 100*done/o.Total, gaugeWidth, strings.Repeat("█", filled), count, speed, elapsed.Round(time.Second), left)
}

func unitOf(bytes float64) (scale float64, unit string) {
	switch {
	case bytes >= 1e9:
		return 1e9, "GB"
	case bytes >= 1e6:
		return 1e6, "MB"
	}
	return 1e3, "kB"
}

func size(bytes float64) string {
	scale, unit := unitOf(bytes)
	return fmt.Sprintf("%.1f %s", bytes/scale, unit)
}

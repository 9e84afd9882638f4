package wiring

// Pace has a Fit go by the steps since it first began: an epoch ends at each multiple of Every, and the
// Fit at Last. The zero value leaves both to Fit's options.
type Pace struct{ Every, Last int64 }

// Pacer is a callback that sets the pace of its Fit.
type Pacer interface{ Pace() Pace }

// IsOver reports whether no step follows so many.
func (p Pace) IsOver(taken int64) bool { return p.Every > 0 && taken >= p.Last }

// EndsEpoch reports whether an epoch ends with so many steps.
func (p Pace) EndsEpoch(taken int64) bool {
	return p.Every > 0 && taken%p.Every == 0 || p.IsOver(taken)
}

// NextEnd returns the step at which the epoch that goes on after so many will end.
func (p Pace) NextEnd(taken int64) int64 { return taken + min(p.Every-taken%p.Every, p.Last-taken) }

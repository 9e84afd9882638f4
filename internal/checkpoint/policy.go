package checkpoint

// Policy says where and when a Fit saves checkpoints.
type Policy struct {
	Folder string
	// Steps is the number between two checkpoints. With 0 there is one after each epoch.
	Steps int
	// Keep is the most checkpoints to keep, or 0 for all.
	Keep int
	// Delete removes the checkpoints once the Fit has succeeded.
	Delete bool
	// AllowChanges resumes also under other settings or with other data, as long as the variables match.
	AllowChanges bool
	// Unasked marks the policy of a user who has chosen none. Only an interrupt is then saved, and a
	// checkpoint that does not fit is set aside instead of being an error.
	Unasked bool
}

// Requester is a callback that has Fit save and resume. Its argument is Fit's output folder.
type Requester interface {
	CheckpointPolicy(output string) Policy
}

// Owner reports whether a saved state is a callback's own, which it then gets whatever its place in the list.
type Owner func(state []byte) bool

// InterruptedError is the end of a context, after which a Fit can carry on from a checkpoint.
type InterruptedError struct {
	Path  string
	Cause error
}

func (e *InterruptedError) Error() string {
	return e.Cause.Error() + "; training carries on from " + e.Path
}

func (e *InterruptedError) Unwrap() error { return e.Cause }

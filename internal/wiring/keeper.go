package wiring

// Kept is what a layer saves beside its variables.
type Kept struct {
	// Files go into the layer's folder under assets/.
	Files map[string][]byte
	// IDF, if set, goes into the weights file as idf_weights.
	IDF []float32
}

// Keeper saves and restores the vocabulary of a layer.
type Keeper interface {
	// Folders lists where, below the layer's own place, Keras keeps a copy.
	Folders() []string
	Save() Kept
	// Restore checks what a file has, and changes nothing until commit is called.
	Restore(Kept) (commit func(), err error)
}

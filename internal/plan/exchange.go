package plan

import "github.com/argali-ml/argali/internal/prim"

// Bucket is values that are summed over the replicas in one collective. The programs of all replicas have
// the same buckets, and send and receive them in the same order.
type Bucket struct {
	// DType is float32 or int64, and Size the elements of all its values together.
	DType prim.DType
	Size  int
}

// Send starts to sum its operands over the replicas. It has no results.
type Send struct {
	notPrimitive
	*Bucket
}

func (Send) Name() string { return "Send" }

// Receive waits for the Send of its bucket. It has no operands, and its results are the sums. It fails
// if any replica has failed before that Send.
type Receive struct {
	notPrimitive
	*Bucket
}

func (Receive) Name() string { return "Receive" }

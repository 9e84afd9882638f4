package token

import (
	"errors"
	"fmt"
	"math"

	"github.com/dchest/siphash"
	"github.com/dgryski/go-farm"

	"github.com/argali-ml/argali/internal/prim"
)

// Hasher is FarmHash's Fingerprint64 or, if it is salted, SipHash-2-4 with the key Salt.
type Hasher struct {
	Salted bool
	Salt   [2]uint64
}

// NewHasher takes Keras's salt: none, two numbers, or one that stands for both.
func NewHasher(salt []int) (Hasher, error) {
	switch len(salt) {
	case 0:
		return Hasher{}, nil
	case 1, 2:
		return Hasher{Salted: true, Salt: [2]uint64{uint64(salt[0]), uint64(salt[len(salt)-1])}}, nil
	}
	return Hasher{}, fmt.Errorf("salt must be one number or two, not %d", len(salt))
}

func (h Hasher) bucket(text string, buckets int) int64 {
	if h.Salted {
		return int64(siphash.Hash(h.Salt[0], h.Salt[1], []byte(text)) % uint64(buckets))
	}
	return int64(farm.Fingerprint64([]byte(text)) % uint64(buckets))
}

// Hash gives each string an int64 below Bins. An int64 is hashed as its digits, and a float32 as those of
// its whole part. If Mask is set, the value that it spells gets 0, and no other does.
type Hash struct {
	Hasher Hasher
	Bins   int
	Mask   *string
}

func (Hash) Name() string { return "Hash" }

func (Hash) Infer(in []prim.Type) (prim.Type, error) {
	if dtype := in[0].DType; dtype != prim.String && dtype != prim.Int64 && dtype != prim.Float32 {
		return prim.Type{}, fmt.Errorf("needs strings or numbers, not %v", in[0])
	}
	return prim.Type{DType: prim.Int64, Shape: in[0].Shape}, nil
}

func (op Hash) Run(in []*prim.Array, out *prim.Array) error {
	bins := prim.Values[int64](out)
	for i := range bins {
		text, exact, err := spell(in[0], i)
		switch {
		case err != nil:
			return err
		case op.Mask == nil || op.Bins == 1:
			bins[i] = op.Hasher.bucket(text, op.Bins)
		case exact && text == *op.Mask:
			bins[i] = 0
		default:
			bins[i] = 1 + op.Hasher.bucket(text, op.Bins-1)
		}
	}
	return nil
}

// spell returns an element as text, and whether that has dropped no fraction.
func spell(a *prim.Array, i int) (text string, exact bool, err error) {
	switch a.DType() {
	case prim.String:
		return prim.Values[string](a)[i], true, nil
	case prim.Int64:
		return Text(prim.Values[int64](a)[i]), true, nil
	default:
		x := float64(a.Floats()[i])
		if !(math.Abs(x) < math.MaxInt64) {
			return "", false, errors.New("cannot hash NaN, or a number beyond int64")
		}
		return Text(int64(x)), x == math.Trunc(x), nil
	}
}

// Cross gives each combination of its operands' elements an int64 below Bins, as TensorFlow's
// sparse.cross_hashed does. The operands have one shape, and hold strings or int64.
type Cross struct{ Bins int }

func (Cross) Name() string { return "Cross" }

func (Cross) Infer(in []prim.Type) (prim.Type, error) {
	for _, t := range in {
		if t.DType != prim.String && t.DType != prim.Int64 || !t.Shape.Fits(in[0].Shape) {
			return prim.Type{}, fmt.Errorf("needs strings or integers of one shape, not %v", in)
		}
	}
	return prim.Type{DType: prim.Int64, Shape: in[0].Shape}, nil
}

func (op Cross) Run(in []*prim.Array, out *prim.Array) error {
	const tensorFlowsKey = 0xDECAFCAFFE
	bins := prim.Values[int64](out)
	for i := range bins {
		hash := uint64(tensorFlowsKey)
		for _, a := range in {
			if a.DType() == prim.String {
				hash = joinFingerprints(hash, farm.Fingerprint64([]byte(prim.Values[string](a)[i])))
			} else {
				hash = joinFingerprints(hash, uint64(prim.Values[int64](a)[i]))
			}
		}
		bins[i] = int64(hash % uint64(op.Bins))
	}
	return nil
}

// joinFingerprints is TensorFlow's FingerprintCat64, a round of MurmurHash2.
func joinFingerprints(a, b uint64) uint64 {
	const factor = 0xc6a4a7935bd1e995
	mix := func(x uint64) uint64 { return x ^ x>>47 }
	return mix(mix((a^factor^mix(b*factor)*factor)*factor) * factor)
}

package keras

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/argali-ml/argali/internal/format/hdf5"
	"github.com/argali-ml/argali/internal/prim"
)

var storedTypes = map[DType]hdf5.Type{
	Float32: hdf5.Float32, Int32: hdf5.Int32, Int64: hdf5.Int64, Uint8: hdf5.Uint8, Bool: hdf5.Bool, String: hdf5.String,
}

var littleEndian = binary.NativeEndian.Uint16([]byte{1, 0}) == 1

// swapToLittleEndian converts elements of the given width in place, to or from the order of files.
func swapToLittleEndian(data []byte, width int) {
	for at := 0; !littleEndian && at < len(data); at += width {
		slices.Reverse(data[at : at+width])
	}
}

// datasetOf shares the memory of a where it can.
func datasetOf(a *prim.Array) *hdf5.Dataset {
	d := &hdf5.Dataset{Type: storedTypes[a.DType()], Shape: a.Shape()}
	switch {
	case a.DType() == String:
		d.Strings = prim.Values[string](a)
	case littleEndian:
		d.Data = a.Bytes()
	default:
		d.Data = slices.Clone(a.Bytes())
		swapToLittleEndian(d.Data, d.Type.Size())
	}
	return d
}

func isFloatType(t hdf5.Type) bool {
	return t == hdf5.Float16 || t == hdf5.BFloat16 || t == hdf5.Float32 || t == hdf5.Float64
}

// datasetFits reports whether v can take the values of d. Integers are no weights: they come from
// quantization, and lack their scale. A count may have been kept in any type that holds it.
func datasetFits(d *hdf5.Dataset, v *Variable) bool {
	switch {
	case !slices.Equal(d.Shape, v.Shape()):
		return false
	case d.Type == storedTypes[v.DType()]:
		return true
	case d.Type == hdf5.String || v.DType() == String || v.DType() == Bool:
		return false
	case v.DType() == Float32:
		return isFloatType(d.Type) || len(d.Shape) == 0
	}
	limits := map[DType][2]float64{Uint8: {0, math.MaxUint8}, Int32: {math.MinInt32, math.MaxInt32}, Int64: {-1 << 53, 1 << 53}}[v.DType()]
	for element := range slices.Chunk(d.Data, d.Type.Size()) {
		if n := storedNumber(d.Type, element); n != math.Trunc(n) || n < limits[0] || n > limits[1] {
			return false
		}
	}
	return true
}

// copyDataset fills an array with a dataset that fits it.
func copyDataset(a *prim.Array, d *hdf5.Dataset) {
	switch dtype := a.DType(); {
	case dtype == String:
		copy(prim.Values[string](a), d.Strings)
	case dtype == Bool:
		for i, b := range d.Data {
			prim.Values[bool](a)[i] = b != 0
		}
	case d.Type == storedTypes[dtype]:
		copy(a.Bytes(), d.Data)
		swapToLittleEndian(a.Bytes(), d.Type.Size())
	case dtype == Float32:
		convertDataset(a.Floats(), d)
	case dtype == Int32:
		convertDataset(prim.Values[int32](a), d)
	case dtype == Int64:
		convertDataset(prim.Values[int64](a), d)
	default:
		convertDataset(prim.Values[uint8](a), d)
	}
}

func convertDataset[T float32 | int32 | int64 | uint8](into []T, d *hdf5.Dataset) {
	for i := range into {
		into[i] = T(storedNumber(d.Type, d.Data[i*d.Type.Size():]))
	}
}

// storedNumber reads the element that data starts with.
func storedNumber(t hdf5.Type, data []byte) float64 {
	var bits uint64
	for i, b := range data[:t.Size()] {
		bits |= uint64(b) << (8 * i)
	}
	switch t {
	case hdf5.Float16:
		return halfFloat(bits)
	case hdf5.BFloat16:
		return float64(math.Float32frombits(uint32(bits) << 16))
	case hdf5.Float32:
		return float64(math.Float32frombits(uint32(bits)))
	case hdf5.Float64:
		return math.Float64frombits(bits)
	case hdf5.Int8, hdf5.Int16, hdf5.Int32, hdf5.Int64:
		unused := 64 - 8*t.Size()
		return float64(int64(bits<<unused) >> unused)
	}
	return float64(bits)
}

// halfFloat reads IEEE 754's binary16: a sign, 5 bits of exponent and 10 of fraction.
func halfFloat(bits uint64) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&0x1f), float64(bits&0x3ff)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return sign * math.Inf(1)
	}
	return math.NaN()
}

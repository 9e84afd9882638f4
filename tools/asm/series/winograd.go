package series

// Arithmetic is what an instruction set needs for Winograd's transforms. No operand is overwritten.
type Arithmetic[V any] struct {
	Add, Sub func(a, b V) V
	Scaled   func(x V, factor float64) V
	// ScaledPlus is x*factor + y.
	ScaledPlus func(x V, factor float64, y V) V
}

// Transform reads so many lines, and emits those of its result in turn.
type Transform[V any] struct {
	Name     string
	Inputs   int
	Formulas func(in []V, emit func(...V))
}

// The transforms evaluate at 0, ±near, ±far and infinity, so even and odd powers are shared by two points.
const (
	near, far = 0.625, 1.5
	// These are the values, at each point, of the polynomial that vanishes at the others.
	atZero = near * near * far * far
	atNear = 2 * near * near * (near*near - far*far)
	atFar  = 2 * far * far * (far*far - near*near)
)

// Winograd returns the transforms of package vector.
func (a Arithmetic[V]) Winograd() []Transform[V] {
	add, sub, scaled, scaledPlus := a.Add, a.Sub, a.Scaled, a.ScaledPlus
	return []Transform[V]{
		{"fromImage", 6, func(d []V, emit func(...V)) {
			ends := func(d []V) V { return scaledPlus(d[2], -near*near-far*far, scaledPlus(d[0], atZero, d[4])) }
			emit(ends(d))
			for _, p := range [][2]float64{{near, far}, {far, near}} {
				even, odd := scaledPlus(d[2], -p[1]*p[1], d[4]), scaledPlus(d[1], -p[1]*p[1], d[3])
				emit(scaledPlus(odd, p[0], even), scaledPlus(odd, -p[0], even))
			}
			emit(ends(d[1:]))
		}},
		{"fromGradient", 4, func(y []V, emit func(...V)) {
			emit(y[0])
			for _, p := range []float64{near, far} {
				even, odd := scaledPlus(y[2], p*p, y[0]), scaledPlus(y[3], p*p, y[1])
				emit(scaledPlus(odd, p, even), scaledPlus(odd, -p, even))
			}
			emit(y[3])
		}},
		{"fromKernel", 3, func(g []V, emit func(...V)) {
			emit(scaled(g[0], 1/atZero))
			for _, p := range [][2]float64{{near, atNear}, {far, atFar}} {
				even := scaled(scaledPlus(g[2], p[0]*p[0], g[0]), 1/p[1])
				emit(scaledPlus(g[1], p[0]/p[1], even), scaledPlus(g[1], -p[0]/p[1], even))
			}
			emit(g[2])
		}},
		{"toImage", 6, func(m []V, emit func(...V)) {
			nearSum, nearGap, farSum, farGap := add(m[1], m[2]), sub(m[1], m[2]), add(m[3], m[4]), sub(m[3], m[4])
			emit(add(add(m[0], nearSum), farSum),
				scaledPlus(farGap, far, scaled(nearGap, near)),
				scaledPlus(farSum, far*far, scaled(nearSum, near*near)),
				scaledPlus(farGap, far*far*far, scaledPlus(nearGap, near*near*near, m[5])))
		}},
		{"toKernel", 6, func(m []V, emit func(...V)) {
			nearSum, farSum := scaled(add(m[1], m[2]), 1/atNear), scaled(add(m[3], m[4]), 1/atFar)
			emit(scaledPlus(m[0], 1/atZero, add(nearSum, farSum)),
				scaledPlus(sub(m[3], m[4]), far/atFar, scaled(sub(m[1], m[2]), near/atNear)),
				scaledPlus(farSum, far*far, scaledPlus(nearSum, near*near, m[5])))
		}},
	}
}

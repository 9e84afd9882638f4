package vector

// Transform is one axis of Winograd's F(4, 3), which gets four outputs of a convolution with three
// taps from six products, by way of polynomials' values at 0, ±5/8, ±3/2 and infinity. Those points
// lose less precision than the usual ±1 and ±2.
type Transform uint8

// The transforms lead to the six values, or from their products.
const (
	FromImage    Transform = iota // of six places
	FromKernel                    // of three taps
	ToImage                       // four outputs
	FromGradient                  // of four outputs
	ToKernel                      // the gradients of three taps
	transforms
)

// Lines describes Count groups of Width floats that lie a step apart, in each of several lines that
// lie a stride apart.
type Lines = struct{ Width, Count, DstStride, SrcStride, DstStep, SrcStep int }

// Apply combines the lines of src into those of dst. src starts at line first and ends before line
// stop; the others are read from zeros, which is then as long as a line.
func (t Transform) Apply(dst, src, zeros []float32, l Lines, first, stop int) {
	m := &matrices[t]
	length := (l.Count-1)*l.SrcStep + l.Width
	if stop-first < m.inputs {
		zeros = zeros[:length]
	}
	dst, src = dst[:(m.outputs-1)*l.DstStride+(l.Count-1)*l.DstStep+l.Width], src[:(stop-first-1)*l.SrcStride+length]
	active.winograd[t](dst, src, zeros, l, first, stop)
}

type matrix struct {
	outputs, inputs int
	weights         [6][6]float32
}

var matrices = func() (m [transforms]matrix) {
	points := [5]float64{0, 0.625, -0.625, 1.5, -1.5}
	m[FromImage].outputs, m[FromImage].inputs = 6, 6
	m[FromKernel].outputs, m[FromKernel].inputs = 6, 3
	m[FromGradient].outputs, m[FromGradient].inputs = 6, 4
	m[FromKernel].weights[5][2], m[FromGradient].weights[5][3] = 1, 1
	for i := range 6 {
		// The polynomial that vanishes at all other points.
		others := [6]float64{1}
		for j, root := range points {
			for k := 5; k >= 0 && j != i; k-- {
				if others[k] *= -root; k > 0 {
					others[k] += others[k-1]
				}
			}
		}
		var powers [6]float64
		atPoint := 0.0
		for k, c := range others {
			m[FromImage].weights[i][k] = float32(c)
			if powers[k] = 1; k > 0 {
				powers[k] = powers[k-1] * points[i%5]
			}
			atPoint += c * powers[k]
		}
		for k := 0; k < 4 && i < len(points); k++ {
			m[FromGradient].weights[i][k], m[FromKernel].weights[i][k] = float32(powers[k]), float32(powers[k]/atPoint)
		}
	}
	m[ToImage], m[ToKernel] = m[FromGradient].transposed(), m[FromKernel].transposed()
	return m
}()

func (m matrix) transposed() matrix {
	t := matrix{outputs: m.inputs, inputs: m.outputs}
	for i := range m.outputs {
		for j := range m.inputs {
			t.weights[j][i] = m.weights[i][j]
		}
	}
	return t
}

func portableTransforms() (routines [transforms]func(dst, src, zeros []float32, l Lines, first, stop int)) {
	for t := range routines {
		routines[t] = matrices[t].apply
	}
	return routines
}

func (m *matrix) apply(dst, src, _ []float32, l Lines, first, stop int) {
	for group := range l.Count {
		for i := range m.outputs {
			sums := dst[i*l.DstStride+group*l.DstStep:][:l.Width]
			clear(sums)
			for j, weight := range m.weights[i][first:stop] {
				if weight == 0 {
					continue
				}
				for k, x := range src[j*l.SrcStride+group*l.SrcStep:][:len(sums)] {
					sums[k] += weight * x
				}
			}
		}
	}
}

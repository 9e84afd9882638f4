package product

import "github.com/argali-ml/argali/internal/cpu/vector"

// The shape of the micro-kernel's tile. The assembly is generated for these. With AVX-512 a tile
// has up to four panels.
const (
	tileHeight  = 6
	panelWidth  = 16
	vectorWidth = 8
	paceSteps   = 4
)

// depthBlock lets a tile's rows of A and a panel of B share the L1 cache, and blockFloats bounds a block of B.
var depthBlock, blockFloats = func() (int, int) {
	if vector.HasAVX512 {
		// These processors have more L2 cache, and less time for each pass over A and C.
		return 512, 96 << 10
	}
	return 320, 48 << 10
}()

// fetchesAhead says that the micro-kernel heeds a block's ahead.
var fetchesAhead = vector.HasAVX2 && !vector.HasAVX512

// Further blocking, in floats or in rows, columns and steps of depth. A tile's rows of A stay in the L1
// cache while a block of B streams past them from the L2 cache.
const (
	// stridedDepthBlock is for an A that takes a new cache line at each step of depth.
	stridedDepthBlock = 160
	// streamedDepthBlock is how many rows of a wide, unpacked B the prefetcher can follow at once.
	streamedDepthBlock = 16
	// lanesDepthBlock is for depthwise products, where both operands take a new line at each step.
	lanesDepthBlock = 32
	// rowBlock bounds one call of the assembly, which cannot be preempted. It is a multiple of
	// tileHeight and of panelWidth.
	rowBlock = 96

	// B is read in place if it has rows no further apart than narrowStride, or fits into
	// residentFloats, or serves no more than fewRows rows of A.
	narrowStride   = 32
	residentFloats = 6 << 10
	fewRows        = 12

	// If A has no more than smallAFloats, it stays in the L2 cache beside two blocks of a distant B, which
	// have distantBlockFloats over the whole depth.
	smallAFloats       = 64 << 10
	distantBlockFloats = 8 << 10
	// Fetching ahead by more than fastestPace bytes would skip too many lines.
	fastestPace = 96

	// dotVectors is the most rows of A that may be multiplied by a transposed B without packing it.
	dotVectors = 4

	// Rows that lie a multiple of aliasingStride apart crowd into a few sets of the L1 cache.
	aliasingStride = 64
	// A transposed A is also packed if its rows are farStride apart and packAColumns columns use it.
	farStride    = 256
	packAColumns = 64

	// A convolution takes as many pixels at a time as have chunkFloats inputs and outputs, within
	// these bounds. The lower one pays for packing the kernel, and does not hold if it is depthwise.
	chunkFloats    = 64 << 10
	minChunkPixels = 512
	maxChunkPixels = 4096
	// A depthwise convolution makes no padded copy if insideShare of its pixels need no padding, and
	// its tables need no more than maxTabledPixels entries.
	insideShare     = 0.7
	maxTabledPixels = 1 << 18
	// maxScatterFloats bounds the padded image that ConvTranspose may add into, for each thread.
	maxScatterFloats = 1 << 20

	// Winograd's method takes as many tiles at a time as have winogradFloats in their transforms, within
	// these bounds. The lower one pays for reading the kernel, which is four times its usual size.
	winogradFloats   = 48 << 10
	minWinogradTiles = 24
	maxWinogradTiles = 96
	// winogradSide bounds the channels and the filters of the gradient that one task sums.
	winogradSide = 64
)

// Estimates, in cycles, by which work is divided. One row of one panel takes a cycle for each step of depth.
const (
	// halfPanelCycles is the same for a panel of one vector.
	halfPanelCycles = 0.67
	// widePanelCycles is the same with AVX-512, and lonePanelCycles for a panel that has no other beside it.
	widePanelCycles = 0.55
	lonePanelCycles = 0.7
	// storeSteps and addSteps are the cost of writing and of adding to a tile, in steps of depth.
	storeSteps = 4
	addSteps   = 8
	// These are for one float: bringing it into a core's cache, copying it, and passing a partial sum on.
	readCycles    = 0.3
	copyCycles    = 0.3
	partialCycles = 0.6
	// A dot product takes dotCycles for each step of depth, and dotEndCycles to be summed and stored.
	dotCycles    = 0.11
	dotEndCycles = 8
	// transformCycles is for one channel of one tile, and kernelCycles for one float of a transformed kernel.
	transformCycles = 22
	kernelCycles    = 1
	// winogradShare is the most that Winograd's method may cost beside the direct one, which is more exact.
	winogradShare = 0.8
	// stripCycles is the wait at the start of each row of B and C when a task has only some of the columns.
	stripCycles = 8
	// callCycles is the fixed cost of a product, and forkCycles that of using other threads.
	callCycles = 150
	forkCycles = 8000
	// minTaskCycles is the least work that is worth claiming from the pool.
	minTaskCycles = 8000
	// straggle is the share of a task by which the last thread is expected to end late.
	straggle = 0.25
	// tasksPerThread bounds how finely one product is divided.
	tasksPerThread = 4
)

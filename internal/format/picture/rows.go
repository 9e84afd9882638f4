package picture

import (
	"image"
	"image/color"
)

// A rowReader returns a stored row, which is valid until the next call. Its colours are not
// multiplied by their alpha, and 16-bit ones are cut to their high byte.
type rowReader func(y int) []uint8

// A rowFiller writes a row as red, green, blue and alpha.
type rowFiller func(y int, row []color.NRGBA)

// rowsOf reads a decoded image. The luma of a WebP runs from 16 to 235, and that of a JPEG from 0 to 255.
func rowsOf(decoded image.Image, width, channels int, studioRange bool) rowReader {
	if m, ok := decoded.(*image.YCbCr); ok && channels == 1 && !studioRange {
		return func(y int) []uint8 { return m.Y[y*m.YStride:][:width] }
	}
	fill, colours, row := fillerOf(decoded, studioRange), make([]color.NRGBA, width), make([]uint8, width*channels+3)
	return func(y int) []uint8 {
		fill(y, colours)
		if channels == 1 {
			for x, c := range colours { // ITU-R BT.601
				row[x] = uint8((19595*uint32(c.R) + 38470*uint32(c.G) + 7471*uint32(c.B) + 1<<15) >> 16)
			}
			return row[:width]
		}
		for x, c := range colours { // with 3 channels, the next pixel overwrites the alpha
			*(*[4]uint8)(row[x*channels:]) = [4]uint8{c.R, c.G, c.B, c.A}
		}
		return row[:width*channels]
	}
}

func fillerOf(decoded image.Image, studioRange bool) rowFiller {
	switch m := decoded.(type) {
	case *image.YCbCr:
		return lumaChromaFiller(m, studioRange)
	case *image.NYCbCrA:
		opaque := lumaChromaFiller(&m.YCbCr, studioRange)
		return func(y int, row []color.NRGBA) {
			opaque(y, row)
			for x := range row {
				row[x].A = m.A[y*m.AStride+x]
			}
		}
	case *image.Paletted:
		return paletteFiller(m)
	case *image.Gray:
		return interleavedFiller(m.Pix, m.Stride, 1, 0)
	case *image.Gray16:
		return interleavedFiller(m.Pix, m.Stride, 2, 0)
	case *image.NRGBA:
		return interleavedFiller(m.Pix, m.Stride, 4, 1)
	case *image.NRGBA64:
		return interleavedFiller(m.Pix, m.Stride, 8, 2)
	case *image.RGBA: // the decoders use it only for opaque images
		return interleavedFiller(m.Pix, m.Stride, 4, 1)
	}
	return func(y int, row []color.NRGBA) {
		for x := range row {
			row[x] = straight(decoded.At(x, y))
		}
	}
}

func straight(c color.Color) color.NRGBA { return color.NRGBAModel.Convert(c).(color.NRGBA) }

// interleavedFiller reads pixels of the given size whose channels lie step bytes apart: 0 for grey.
func interleavedFiller(pixels []uint8, stride, size, step int) rowFiller {
	return func(y int, row []color.NRGBA) {
		for x := range row {
			p := pixels[y*stride+x*size:]
			if row[x] = (color.NRGBA{p[0], p[step], p[2*step], p[3*step]}); step == 0 {
				row[x].A = 0xff
			}
		}
	}
}

// paletteFiller leaves transparent what the first frame of a GIF does not cover.
func paletteFiller(m *image.Paletted) rowFiller {
	var palette [256]color.NRGBA
	for i, c := range m.Palette {
		palette[i] = straight(c)
	}
	return func(y int, row []color.NRGBA) {
		clear(row)
		covered := m.Rect.Intersect(image.Rect(0, y, len(row), y+1))
		for x := covered.Min.X; x < covered.Max.X; x++ {
			row[x] = palette[m.Pix[m.PixOffset(x, y)]]
		}
	}
}

// chromaSteps gives how many pixels share a chroma sample, across and down.
var chromaSteps = map[image.YCbCrSubsampleRatio]image.Point{
	image.YCbCrSubsampleRatio444: {1, 1}, image.YCbCrSubsampleRatio422: {2, 1}, image.YCbCrSubsampleRatio420: {2, 2},
	image.YCbCrSubsampleRatio440: {1, 2}, image.YCbCrSubsampleRatio411: {4, 1}, image.YCbCrSubsampleRatio410: {4, 2},
}

// neighbours returns the chroma sample of a place, and the next nearest where two places share one.
func neighbours(place, step, length int) (near, far int) {
	if step != 2 {
		return place / step, place / step
	}
	return place / 2, min(max(place/2+place%2*2-1, 0), (length-1)/2)
}

// lumaChromaFiller interpolates halved chroma 3 to 1, as libjpeg and libwebp do. Package image
// repeats it, which fringes coloured edges.
func lumaChromaFiller(m *image.YCbCr, studioRange bool) rowFiller {
	// The factors of ITU-R BT.601 in 16 bits, those of chroma in 12 since it is summed 16-fold.
	black, luma, redCr, greenCb, greenCr, blueCb := int32(0), int32(65536), int32(5743), int32(1410), int32(2925), int32(7258)
	if studioRange {
		black, luma, redCr, greenCb, greenCr, blueCb = 16, 76309, 6537, 1605, 3330, 8263
	}
	step, width := chromaSteps[m.SubsampleRatio], m.Rect.Dx()
	across, blended := make([][2]int32, width), make([][2]int32, (width+step.X-1)/step.X)
	for x := range across {
		near, far := neighbours(x, step.X, width)
		across[x] = [2]int32{int32(near), int32(far)}
	}
	clamp := func(v int32) uint8 { return uint8(min(max(v>>16, 0), 0xff)) }
	return func(y int, row []color.NRGBA) {
		near, far := neighbours(y, step.Y, m.Rect.Dy())
		near, far = near*m.CStride, far*m.CStride
		for x := range blended {
			blended[x] = [2]int32{3*int32(m.Cb[near+x]) + int32(m.Cb[far+x]) - 4*128, 3*int32(m.Cr[near+x]) + int32(m.Cr[far+x]) - 4*128}
		}
		for x, value := range m.Y[y*m.YStride:][:width] {
			a, b := &blended[across[x][0]], &blended[across[x][1]]
			grey, cb, cr := (int32(value)-black)*luma+1<<15, 3*a[0]+b[0], 3*a[1]+b[1]
			row[x] = color.NRGBA{clamp(grey + redCr*cr), clamp(grey - greenCb*cb - greenCr*cr), clamp(grey + blueCb*cb), 0xff}
		}
	}
}

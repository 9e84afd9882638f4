// Package curves draws learning curves. It is the only package that imports gonum's plot, so that a
// program that is not the command links none of it.
package curves

import (
	"fmt"
	"image/color"
	"io"
	"math"
	"slices"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/argali-ml/argali/internal/guard"
)

const (
	panelWidth  = 4.6 * vg.Inch
	panelHeight = 3.3 * vg.Inch
	padding     = 0.15 * vg.Inch
	dotsPerInch = 120
	// maxMarked is the most points of a line that are each marked.
	maxMarked = 30
)

// colors can be told apart with any common kind of colour blindness.
var colors = [...]color.Color{
	training:   color.RGBA{R: 0x00, G: 0x72, B: 0xb2, A: 0xff},
	validation: color.RGBA{R: 0xd5, G: 0x5e, B: 0x00, A: 0xff},
}

var partNames = [...]string{training: "training", validation: "validation"}

// Write writes a PNG with a panel for each metric.
func Write(w io.Writer, h History) (err error) {
	defer guard.Recover(&err)
	panels, omitted := h.panels()
	if len(panels) == 0 {
		return errNothing
	}
	columns := min(len(panels), max(3, int(math.Ceil(math.Sqrt(float64(len(panels)))))))
	if len(panels) == 4 {
		columns = 2
	}
	tiles := draw.Tiles{
		Rows: (len(panels) + columns - 1) / columns, Cols: columns,
		PadTop: padding, PadBottom: padding, PadLeft: padding, PadRight: padding, PadX: 2 * padding, PadY: padding,
	}
	if omitted > 0 {
		tiles.PadBottom *= 3
	}
	picture := vgimg.NewWith(vgimg.UseWH(panelWidth*vg.Length(tiles.Cols), panelHeight*vg.Length(tiles.Rows)), vgimg.UseDPI(dotsPerInch))
	canvas := draw.New(picture)
	for i, panel := range panels {
		p, err := panel.plot(float64(slices.Min(h.Epochs)+1), float64(slices.Max(h.Epochs)+1))
		if err != nil {
			return err
		}
		p.Draw(tiles.At(canvas, i%columns, i/columns))
	}
	if omitted > 0 {
		style := draw.TextStyle{Color: color.Black, Font: sans(11), Handler: plot.DefaultTextHandler}
		canvas.FillText(style, vg.Point{X: padding, Y: padding}, fmt.Sprintf("%d more are in history.json", omitted))
	}
	_, err = vgimg.PngCanvas{Canvas: picture}.WriteTo(w)
	return err
}

func sans(points vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: points}
}

func (panel panel) plot(first, last float64) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text, p.Title.TextStyle.Font = title(panel.name, sans(12)), sans(12)
	p.X.Label.Text = "epoch"
	if missing := panel.missing(); missing > 0 {
		p.X.Label.Text = fmt.Sprintf("epoch (not finite, and not drawn: %d)", missing)
	}
	p.X.Label.TextStyle.Font, p.X.Tick.Label.Font, p.Y.Tick.Label.Font, p.Legend.TextStyle.Font = sans(10), sans(9), sans(9), sans(9)
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = color.Gray{Y: 0xe4}, color.Gray{Y: 0xe4}
	p.Add(grid)
	for part, points := range panel.lines {
		style := plotter.Line{LineStyle: draw.LineStyle{Color: colors[part], Width: 1.5}}
		for _, stretch := range finiteStretches(points) {
			line := style
			line.XYs = stretch
			p.Add(&line)
			if len(points) <= maxMarked || len(stretch) == 1 {
				marks, err := plotter.NewScatter(stretch)
				if err != nil {
					return nil, err
				}
				marks.GlyphStyle = draw.GlyphStyle{Color: colors[part], Radius: 2.2, Shape: draw.CircleGlyph{}}
				p.Add(marks)
			}
		}
		if len(points) > 0 && len(panel.lines[validation]) > 0 {
			p.Legend.Add(partNames[part], &style)
		}
	}
	p.Legend.Top, p.Legend.ThumbnailWidth, p.Legend.Padding = panel.endsLow(p.Y.Min, p.Y.Max), 14, 2
	if p.Legend.YOffs = 4; p.Legend.Top {
		p.Legend.YOffs = -4
	}
	scaleEpochs(&p.X, first, last)
	scaleValues(&p.Y)
	return p, nil
}

// title returns a name as one line that fits over a panel. What the font cannot show is spelled as in Go.
func title(name string, f font.Font) string {
	face := font.DefaultCache.Lookup(f, f.Size)
	var letters []string
	for _, r := range name {
		letter := string(r)
		if glyph, _ := face.Face.GlyphIndex(nil, r); glyph == 0 || !unicode.IsGraphic(r) {
			letter = strings.Trim(fmt.Sprintf("%+q", r), "'")
		}
		letters = append(letters, letter)
	}
	text := strings.Join(letters, "")
	for ends := min(len(letters)/2, int(panelWidth/f.Size)*2); face.Width(text) > panelWidth-3*padding; ends-- {
		text = strings.Join(letters[:ends], "") + "…" + strings.Join(letters[len(letters)-ends:], "")
	}
	return text
}

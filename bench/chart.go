package main

import (
	"errors"
	"fmt"
	"html"
	"math"
	"os"
	"strings"
)

const (
	chartWidth          = 720
	plotLeft, plotRight = 310, 640
	plotTop, rowHeight  = 44, 26

	// Middle tones, since a page's background need not follow the reader's system.
	ink, metColor, missedColor = "#768390", "#2a9d78", "#d9622b"
)

// A chart shows each ratio as a bar from parity, on a logarithmic axis.
type chart struct {
	strings.Builder
	// least and most are the ends of the axis, as powers of two.
	least, most float64
}

func writeChart(path string, results []result) error {
	if len(results) == 0 {
		return errors.New("there is no ratio to draw")
	}
	c := &chart{least: -1, most: 1}
	for _, r := range results {
		c.least = min(c.least, math.Floor(math.Log2(min(r.Ratio, r.target))))
		c.most = max(c.most, math.Ceil(math.Log2(max(r.Ratio, r.target))))
	}
	bottom := plotTop + rowHeight*len(results)
	c.draw(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="system-ui, sans-serif" font-size="13" fill="%s">`, chartWidth, bottom+28, ink)
	c.draw(`<title>Duly's speed as a multiple of each reference's, and its targets</title>`)
	c.legend()
	c.axis(bottom)
	for i, r := range results {
		c.row(r, plotTop+rowHeight*i+rowHeight/2)
	}
	c.draw(`</svg>`)
	return os.WriteFile(path, []byte(c.String()), 0o644)
}

func (c *chart) draw(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }

func (c *chart) x(ratio float64) float64 {
	return plotLeft + (plotRight-plotLeft)*(math.Log2(ratio)-c.least)/(c.most-c.least)
}

func (c *chart) legend() {
	c.draw(`<text x="8" y="22" font-weight="600">Duly's speed as a multiple of its reference's</text>`)
	c.bar(470, 484, 18, metColor)
	c.draw(`<text x="490" y="22">met</text>`)
	c.bar(536, 550, 18, missedColor)
	c.draw(`<text x="556" y="22">missed</text>`)
	c.mark(626, 18)
	c.draw(`<text x="634" y="22">target</text>`)
}

func (c *chart) axis(bottom int) {
	for power := c.least; power <= c.most; power++ {
		ratio, opacity := math.Exp2(power), 0.2
		if power == 0 {
			opacity = 0.8
		}
		c.draw(`<path d="M%.1f %dV%d" stroke="%s" opacity="%g"/>`, c.x(ratio), plotTop, bottom, ink, opacity)
		c.draw(`<text x="%.1f" y="%d" font-size="11" text-anchor="middle">%.4g×</text>`, c.x(ratio), bottom+17, ratio)
	}
}

func (c *chart) row(r result, y int) {
	color := missedColor
	if r.met() {
		color = metColor
	}
	c.draw(`<text x="8" y="%d" font-weight="600">%s</text>`, y+4, html.EscapeString(r.Name))
	c.draw(`<text x="150" y="%d" font-size="12">%s</text>`, y+4, html.EscapeString(r.against))
	c.bar(c.x(min(r.Ratio, 1)), c.x(max(r.Ratio, 1)), y, color)
	c.mark(c.x(r.target), y)
	c.draw(`<text x="%d" y="%d" font-weight="600" text-anchor="end" fill="%s">%s×</text>`, chartWidth-8, y+4, color, ratioText(r.Ratio))
}

func (c *chart) bar(from, to float64, y int, color string) {
	c.draw(`<rect x="%.1f" y="%d" width="%.1f" height="12" rx="2" fill="%s"/>`, from, y-6, max(to-from, 2), color)
}

func (c *chart) mark(x float64, y int) {
	c.draw(`<rect x="%.1f" y="%d" width="3" height="20" rx="1.5"/>`, x-1.5, y-10)
}

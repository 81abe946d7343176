package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// escape spells out whatever a terminal would act on or hide: control
// characters, changes of direction and bytes that are not UTF-8.
func escape(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		// Persian, Indic scripts and emoji need the two joiners.
		if strconv.IsGraphic(r) && (r != utf8.RuneError || size > 1) || r == '\u200c' || r == '\u200d' {
			out.WriteString(text[:size])
		} else {
			quoted := strconv.Quote(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return out.String()
}

// escapeLines indents the later lines, so that none passes for the program's own.
func escapeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = escape(lines[i])
	}
	return strings.Join(lines, "\n  ")
}

func shorten(text string, runes int) string {
	if short := fmt.Sprintf("%.*s", runes, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

// A table aligns columns. It may be printed a part at a time, and then its
// columns only ever widen.
type table struct {
	rows   [][]string
	widths []int
}

func newTable(headings ...string) *table {
	t := &table{widths: make([]int, len(headings))}
	t.add(headings...)
	return t
}

func (t *table) add(cells ...string) {
	for i, cell := range cells {
		cells[i] = escape(cell)
		if cell == "" {
			cells[i] = "-"
		}
		t.widths[i] = max(t.widths[i], columnsOf(cells[i]))
	}
	t.rows = append(t.rows, cells)
}

func (t *table) print(w io.Writer) error {
	out := bufio.NewWriter(w) // it keeps its first error for Flush
	for _, cells := range t.rows {
		last := len(cells) - 1
		for i, cell := range cells[:last] {
			_, _ = out.WriteString(cell + strings.Repeat(" ", t.widths[i]-columnsOf(cell)+2))
		}
		_, _ = out.WriteString(cells[last] + "\n")
	}
	t.rows = nil
	return out.Flush()
}

func columnsOf(text string) (columns int) {
	for _, r := range text {
		columns++
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns++
		}
	}
	return columns
}

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// answer prints a command's result: the value for scripts, or else the sentence.
func answer[T any](in *invocation, value T, format string, args ...any) error {
	in.progress.clear()
	if in.JSON {
		return printJSON(in.stdout, value)
	}
	return in.say(format, args...)
}

func (in *invocation) say(format string, args ...any) error {
	_, err := fmt.Fprintln(in.stdout, escape(fmt.Sprintf(format, args...)))
	return err
}

func plural(count int64, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

func timestamp(moment time.Time) string {
	if moment.IsZero() {
		return ""
	}
	return moment.UTC().Format(time.RFC3339)
}

func age(since, now time.Time) string {
	if since.IsZero() {
		return ""
	}
	return max(now.Sub(since), 0).Round(time.Second).String()
}

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// A result is one line of -json. Its ratio is above 1 where Duly is ahead.
type result struct {
	Name      string  `json:"name"`
	Duly      float64 `json:"duly"`
	Reference float64 `json:"reference"`
	Ratio     float64 `json:"ratio"`
	benchmark
}

func (r result) met() bool { return r.Ratio >= r.target }

// A table is rows of cells, headings first.
type table [][]string

type report struct {
	json           bool
	stdout, stderr io.Writer
	results        []result
	studies        []table
}

func (r *report) add(result result) error {
	r.results = append(r.results, result)
	if !r.json {
		return nil
	}
	return json.NewEncoder(r.stdout).Encode(result)
}

// load adds the results in a file of -json output: the wanted ones, or else all.
func (r *report) load(path string, wanted []string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for lines := json.NewDecoder(file); ; {
		var saved result
		if err := lines.Decode(&saved); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s is not the output of -json: %w", path, err)
		}
		saved.benchmark, err = find(saved.Name)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if saved.Ratio <= 0 || saved.compare == nil {
			return fmt.Errorf("%s is not the output of -json: %q has no ratio", path, saved.Name)
		}
		if len(wanted) == 0 || slices.Contains(wanted, saved.Name) {
			if err := r.add(saved); err != nil {
				return err
			}
		}
	}
}

// finish prints the tables, and keeps them out of the way of JSON.
func (r *report) finish() error {
	out, tables := r.stdout, r.studies
	if r.json {
		out = r.stderr
	}
	if len(r.results) > 0 {
		tables = slices.Insert(tables, 0, r.ratios())
	}
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, rows := range tables {
		fmt.Fprintln(columns)
		for _, row := range rows {
			fmt.Fprintln(columns, strings.Join(row, "\t"))
		}
	}
	return columns.Flush()
}

func (r *report) ratios() table {
	rows := table{{"name", "Duly", "reference", "which is", "ratio", "target", "verdict"}}
	for _, result := range r.results {
		rows = append(rows, []string{
			result.Name, number(result.Duly) + string(result.unit), number(result.Reference) + string(result.unit), result.against,
			ratioText(result.Ratio), fmt.Sprintf("≥ %g", result.target), verdict(result.met()),
		})
	}
	return rows
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

// ratioText rounds down, so that a near miss does not read as the target.
func ratioText(ratio float64) string { return fmt.Sprintf("%.2f", math.Floor(ratio*100+1e-9)/100) }

func number(figure float64) string {
	if figure < 100 {
		return strconv.FormatFloat(figure, 'g', 3, 64)
	}
	digits := strconv.FormatFloat(figure, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func numbers(figures []float64) string {
	texts := make([]string, len(figures))
	for i, figure := range figures {
		texts[i] = number(figure)
	}
	return strings.Join(texts, " ")
}

const mebibyte = 1 << 20

func mebibytes(bytes float64) string { return fmt.Sprintf("%.1f MiB", bytes/mebibyte) }

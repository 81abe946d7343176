package request

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

const byteOrderMark = "\uFEFF"

// A Line is a request and its place in a file.
type Line struct {
	Request
	Number int
}

// ReadLines reads one request a line, passing over blank ones. It returns all
// of them, or an error that names the first malformed line.
func ReadLines(file io.Reader) ([]Line, error) {
	var lines []Line
	byKey := map[string]Line{}
	scanner := bufio.NewScanner(file)
	scanner.Buffer(nil, MaxBytes)
	number := 1
	for ; scanner.Scan(); number++ {
		text := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte(byteOrderMark)))
		if len(text) == 0 {
			continue
		}
		r, err := Parse(text, "")
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		if earlier, seen := byKey[r.Key]; seen && earlier.Fingerprint != r.Fingerprint {
			return nil, fmt.Errorf("line %d: key %q belongs to a different request on line %d: give each its own",
				number, r.Key, earlier.Number)
		}
		line := Line{Request: r, Number: number}
		lines, byKey[r.Key] = append(lines, line), line
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("line %d: over the limit of %d bytes: put each request on a line of its own", number, MaxBytes)
	}
	return lines, scanner.Err()
}

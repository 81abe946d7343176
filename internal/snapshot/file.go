// Package snapshot keeps a projection's state in a file, as a cache. Whatever is
// wrong with a file, the caller folds the log instead.
//
// A file is a line of JSON, the [Header], followed by the state as JSON.
package snapshot

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/duly-go/duly/dcb"
)

const format = 1

// A Header says what a state was folded from.
type Header struct {
	// Version is the user's, and Shape sums up the state's type and the query.
	Version int    `json:"version"`
	Shape   string `json:"shape"`
	// Event is the one at Position, which ties the state to one history.
	Position dcb.Position `json:"position"`
	Event    dcb.EventID  `json:"event"`
	// Corrected is the position of the last skip or rebuild that it accounts for.
	Corrected dcb.Position `json:"corrected"`
}

type firstLine struct {
	Format int `json:"format"`
	Header
	// Checksum covers the header and the state, which makes syncing needless.
	Checksum uint32 `json:"checksum"`
}

func checksum(header Header, state []byte) uint32 {
	text := fmt.Sprintf("%d %s %d %s %d", header.Version, header.Shape, header.Position, header.Event, header.Corrected)
	return crc32.Update(crc32.ChecksumIEEE([]byte(text)), crc32.IEEETable, state)
}

// Path returns the file of one processor's snapshot. The hash keeps names apart
// that differ only in case, or far from their start.
func Path(dir, processor string) string {
	sum := sha256.Sum256([]byte(processor))
	return filepath.Join(dir, fmt.Sprintf("%.80s-%x.snapshot", url.QueryEscape(processor), sum[:4]))
}

// Write replaces the file at path, and makes its folder if need be.
func Write(path string, header Header, state []byte) error {
	line, err := json.Marshal(firstLine{Format: format, Header: header, Checksum: checksum(header, state)})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, headerErr := file.Write(append(line, '\n'))
	_, stateErr := file.Write(state)
	if err := errors.Join(headerErr, stateErr, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// Read returns a file that is whole. It also removes what killed writers left.
func Read(path string) (Header, []byte, error) {
	neighbours, _ := os.ReadDir(filepath.Dir(path)) // reading the file itself reports any fault
	for _, neighbour := range neighbours {
		if strings.HasPrefix(neighbour.Name(), filepath.Base(path)+".") {
			_ = os.Remove(filepath.Join(filepath.Dir(path), neighbour.Name()))
		}
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return Header{}, nil, err
	}
	text, state, _ := bytes.Cut(content, []byte("\n"))
	var line firstLine
	switch err := json.Unmarshal(text, &line); {
	case err == nil && line.Format != format:
		return Header{}, nil, fmt.Errorf("it has format %d, and this build reads %d", line.Format, format)
	case err != nil || line.Checksum != checksum(line.Header, state):
		return Header{}, nil, errors.New("it is damaged")
	}
	return line.Header, state, nil
}

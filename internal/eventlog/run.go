package eventlog

import (
	"slices"

	"github.com/duly-go/duly/dcb"
)

// In a statement with ORDER BY, SQLite compiles anew for each value compared with
// "= ?", which costs several times what running it does. "= +?" hides the value.
const (
	typeRunForward  = "SELECT position FROM events INDEXED BY events_by_type WHERE type = +? AND position BETWEEN ? AND ? ORDER BY position"
	typeRunBackward = typeRunForward + " DESC"
	tagRunForward   = "SELECT position FROM tags WHERE tag = +? AND type = +? AND position BETWEEN ? AND ? ORDER BY position"
	tagRunBackward  = tagRunForward + " DESC"

	smallestChunk = 4
)

// A run is the positions of one type, or of one type with one tag. It is read
// from its index in chunks that grow while they are used and shrink when they
// are skipped, so it reads little more than it is asked for.
type run struct {
	tag  dcb.Tag
	kind typeID

	chunk    []rank
	passed   int  // how many of chunk lie behind
	seeks    int  // since chunk was read
	complete bool // nothing follows chunk
}

// seek returns the first rank at or after at, or noRank.
func (r *run) seek(s *search, at rank) (rank, error) {
	r.seeks++
	if r.passed < len(r.chunk) && r.chunk[r.passed] < at {
		r.passed++
	}
	if r.passed < len(r.chunk) && r.chunk[r.passed] < at {
		skipped, _ := slices.BinarySearch(r.chunk[r.passed:], at)
		r.passed += skipped
	}
	if r.passed == len(r.chunk) && !r.complete && at <= s.last {
		if err := r.readChunk(s, at); err != nil {
			return noRank, err
		}
	}
	if r.passed == len(r.chunk) {
		return noRank, nil
	}
	return r.chunk[r.passed], nil
}

// after returns a lower bound for what follows the rank that seek just found.
func (r *run) after(found rank) rank {
	switch {
	case r.passed+1 < len(r.chunk):
		return r.chunk[r.passed+1]
	case r.complete:
		return noRank
	}
	return found + 1
}

func (r *run) readChunk(s *search, at rank) error {
	size := s.firstChunk
	if len(r.chunk) > 0 {
		size = min(max(2*min(r.seeks, len(r.chunk)), smallestChunk), pageRecords)
	}
	r.chunk, r.passed, r.seeks = r.chunk[:0], 0, 0
	collect := func(entry Row) bool {
		r.chunk = append(r.chunk, s.rankOf(dcb.Position(entry.Integer(0))))
		return len(r.chunk) < size
	}
	low, high := int64(at.position()), int64(s.last.position())
	byType, byTag := typeRunForward, tagRunForward
	if s.backward {
		low, high = high, low
		byType, byTag = typeRunBackward, tagRunBackward
	}
	var err error
	if r.tag == "" {
		err = s.conn.Query(byType, collect, int64(r.kind), low, high)
	} else {
		err = s.conn.Query(byTag, collect, string(r.tag), int64(r.kind), low, high)
	}
	r.complete = len(r.chunk) < size
	s.work += len(r.chunk)
	return err
}

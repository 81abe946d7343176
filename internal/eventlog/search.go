package eventlog

import (
	"container/heap"
	"math"

	"github.com/duly-go/duly/dcb"
)

// A rank is a position in reading order: negated when reading backward, so that
// a search only ever counts up.
type rank int64

const noRank rank = math.MaxInt64

// pauseEvery is how many index entries or candidates pass between two pauses.
const pauseEvery = 4 * pageRecords

// A search yields, in reading order, positions among which are all the matches
// of a query.
type search struct {
	conn       *Conn
	backward   bool
	from, last rank // what is left of the range
	// exact says that every candidate is a match.
	exact bool
	// everything says that every position is a candidate, and intersections are unused.
	everything    bool
	intersections intersections
	// firstChunk is how many index entries a run reads at first.
	firstChunk int

	pause func() error // lets a checkpoint or a cancellation in
	work  int          // since the last pause
}

// An intersection is the positions that all of its runs have. None is below at.
type intersection struct {
	runs []run
	at   rank
}

func (s *search) rankOf(position dcb.Position) rank {
	if s.backward {
		return rank(-position)
	}
	return rank(position)
}

func (r rank) position() dcb.Position { return dcb.Position(max(r, -r)) }

func (s *search) exhausted() bool {
	return s.from > s.last || !s.everything && len(s.intersections) == 0
}

// next returns the next count candidates, or all that are left.
func (s *search) next(count int) ([]dcb.Position, error) {
	candidates := make([]dcb.Position, 0, min(count, 16))
	for len(candidates) < count && !s.exhausted() {
		if err := s.spend(1); err != nil {
			return nil, err
		}
		candidate, err := s.step()
		if err != nil {
			return nil, err
		}
		if candidate != noRank {
			candidates = append(candidates, candidate.position())
			s.from = candidate + 1
		}
	}
	return candidates, nil
}

// spend counts work, and pauses when enough is done.
func (s *search) spend(work int) error {
	s.work += work
	if s.work < pauseEvery {
		return nil
	}
	s.work = 0
	return s.pause()
}

// step moves the intersection that is furthest behind by one leap, and returns the
// candidate it stood on, if any. Since no intersection runs ahead to its next match,
// one with few matches costs a page only the stretch of the log that it spans.
func (s *search) step() (rank, error) {
	if s.everything {
		return s.from, nil
	}
	behind := &s.intersections[0]
	at, candidate := max(behind.at, s.from), noRank
	agreed := at == behind.at
	for i := range behind.runs {
		found, err := behind.runs[i].seek(s, at)
		if err != nil {
			return noRank, err
		}
		if found == noRank {
			heap.Pop(&s.intersections)
			return noRank, nil
		}
		agreed = agreed && found == at
		at = found
	}
	if agreed {
		candidate = at
		at = behind.runs[0].after(at)
		if at == noRank {
			heap.Pop(&s.intersections)
			return candidate, nil
		}
	}
	behind.at = at
	heap.Fix(&s.intersections, 0)
	return candidate, nil
}

// intersections is a heap with the intersection that is furthest behind on top.
type intersections []intersection

func (h *intersections) Len() int           { return len(*h) }
func (h *intersections) Less(i, j int) bool { return (*h)[i].at < (*h)[j].at }
func (h *intersections) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *intersections) Push(added any)     { *h = append(*h, added.(intersection)) }
func (h *intersections) Pop() any           { *h = (*h)[:len(*h)-1]; return nil }

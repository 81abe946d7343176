package eventlog

import (
	"slices"

	"github.com/duly-go/duly/dcb"
)

const (
	tagEntries  = "SELECT type, position FROM tags WHERE tag = ?"
	nextTagType = "SELECT type FROM tags WHERE tag = +? AND type > ? ORDER BY type LIMIT 1"

	// rareTag is the most events of a tag that is read whole rather than type by type.
	rareTag = 24
	// fewTypes is the most types that are tried without asking which ones a tag has.
	fewTypes = 16
)

// newSearch plans a request whose range is closed and whose limit is set.
func newSearch(c *Conn, request dcb.ReadRequest, pause func() error) (*search, error) {
	s := &search{conn: c, backward: request.Backward, exact: true, pause: pause}
	first, last := s.rankOf(request.After+1), s.rankOf(request.UpTo)
	s.from, s.last = min(first, last), max(first, last)

	var untagged []typeID
	for i := range request.Query {
		item := &request.Query[i]
		tags := item.Tags
		if unindexed := func(tag dcb.Tag) bool { return !IsIndexed(tag) }; slices.ContainsFunc(tags, unindexed) {
			tags, s.exact = slices.DeleteFunc(slices.Clone(tags), unindexed), false
		}
		if len(tags) == 0 {
			untagged = append(untagged, c.types.selectedBy(item)...)
		} else if err := s.planTagged(item, tags); err != nil {
			return nil, err
		}
	}
	slices.Sort(untagged)
	untagged = slices.Compact(untagged)
	s.everything = len(untagged) == c.types.count()
	for _, kind := range untagged {
		s.add(run{kind: kind})
	}
	s.firstChunk = min(request.Limit/max(len(s.intersections), 1), 64) + 1
	return s, nil
}

// add keeps the heap in order, since all intersections start level.
func (s *search) add(runs ...run) {
	s.intersections = append(s.intersections, intersection{runs: runs, at: s.from})
}

func (s *search) planTagged(item *dcb.QueryItem, tags []dcb.Tag) error {
	var kinds []typeID
	admits := func(kind typeID) bool { return s.conn.types.inStream(kind, item.Stream) }
	if len(item.Types) > 0 {
		kinds = s.conn.types.selectedBy(item)
		if len(kinds) == 0 {
			return nil
		}
		admits = func(kind typeID) bool { _, found := slices.BinarySearch(kinds, kind); return found }
	}
	if len(kinds) != 1 {
		if planned, err := s.planRare(tags, admits); planned || err != nil {
			return err
		}
	}
	if len(kinds) == 0 || len(kinds) > fewTypes {
		present, err := s.conn.typesOf(tags[0])
		if err != nil {
			return err
		}
		kinds = slices.DeleteFunc(present, func(kind typeID) bool { return !admits(kind) })
	}
	for _, kind := range kinds {
		runs := make([]run, len(tags))
		for i, tag := range tags {
			runs[i] = run{tag: tag, kind: kind}
		}
		s.add(runs...)
	}
	return nil
}

// planRare settles an item with a single statement if one of its tags is rare,
// as that of most entities is.
func (s *search) planRare(tags []dcb.Tag, admits func(typeID) bool) (bool, error) {
	for _, tag := range tags {
		var ranks []rank
		entries := 0
		err := s.conn.Query(tagEntries, func(entry Row) bool {
			if at := s.rankOf(dcb.Position(entry.Integer(1))); s.from <= at && at <= s.last && admits(typeID(entry.Integer(0))) {
				ranks = append(ranks, at)
			}
			entries++
			return entries <= rareTag
		}, string(tag))
		if err == nil {
			err = s.spend(entries + 1)
		}
		if err != nil {
			return false, err
		}
		if entries > rareTag {
			continue
		}
		if len(ranks) > 0 {
			slices.Sort(ranks)
			s.add(run{chunk: ranks, complete: true})
			s.exact = s.exact && len(tags) == 1
		}
		return true, nil
	}
	return false, nil
}

// typesOf returns the types of the events with a tag, at one seek each.
func (c *Conn) typesOf(tag dcb.Tag) ([]typeID, error) {
	var kinds []typeID
	for previous := int64(0); ; {
		next, found, err := c.Integer(nextTagType, string(tag), previous)
		if !found {
			return kinds, err
		}
		kinds, previous = append(kinds, typeID(next)), next
	}
}

package eventlog

import (
	"slices"

	"github.com/duly-go/duly/dcb"
)

// A typeID stands for a stream and a type name together.
type typeID int64

// A typeTable is one connection's copy of the types table. It is brought up to
// date at the start of each transaction and dropped on a rollback.
type typeTable struct {
	streams []string // by id - 1
	byName  map[string][]typeID
}

func (t *typeTable) count() int { return len(t.streams) }

func (t *typeTable) add(stream, name string) typeID {
	if t.byName == nil {
		t.byName = map[string][]typeID{}
	}
	t.streams = append(t.streams, stream)
	id := typeID(t.count())
	t.byName[name] = append(t.byName[name], id)
	return id
}

// inStream reports whether the type is in the stream; "" stands for any.
func (t *typeTable) inStream(id typeID, stream string) bool {
	return stream == "" || id >= 1 && int(id) <= t.count() && t.streams[id-1] == stream
}

// selectedBy returns the sorted ids of the types that the item admits.
func (t *typeTable) selectedBy(item *dcb.QueryItem) []typeID {
	ids := make([]typeID, 0, len(item.Types))
	if len(item.Types) == 0 {
		for i := range t.streams {
			ids = append(ids, typeID(i+1))
		}
	}
	for _, name := range item.Types {
		ids = append(ids, t.byName[name]...)
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id typeID) bool { return !t.inStream(id, item.Stream) })
}

// refresh returns the head, and makes the type table account for every event up to it.
func (c *Conn) refresh() (head dcb.Position, err error) {
	var typeCount int
	err = c.Query("SELECT (SELECT max(position) FROM events), (SELECT max(id) FROM types)", func(r Row) bool {
		head, typeCount = dcb.Position(r.Integer(0)), int(r.Integer(1))
		return false
	})
	if err != nil || typeCount == c.types.count() {
		return head, err
	}
	return head, c.Query("SELECT stream, name FROM types WHERE id > ? ORDER BY id", func(r Row) bool {
		c.types.add(r.Text(0), r.Text(1))
		return true
	}, int64(c.types.count()))
}

// intern returns the id of a type, which it stores if it is new.
func (c *Conn) intern(stream, name string) (typeID, error) {
	for _, id := range c.types.byName[name] {
		if c.types.inStream(id, stream) {
			return id, nil
		}
	}
	id := c.types.add(stream, name)
	return id, c.Exec("INSERT INTO types (id, stream, name) VALUES (?, ?, ?)", int64(id), stream, name)
}

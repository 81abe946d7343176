package cluster

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/eventlog"
)

// An entry of the raft log is its format, a write id, a list of grants and a
// list of appends. Numbers are varints; text and lists follow their length.
// Nodes of different builds read it, so any change needs a new format.
const entryFormat = 1

type encoder []byte

func (e *encoder) number(n int64) { *e = binary.AppendVarint(*e, n) }

func putText[T ~string | ~[]byte](e *encoder, text T) {
	e.number(int64(len(text)))
	*e = append(*e, text...)
}

func putList[T any](e *encoder, items []T, put func(*encoder, T)) {
	e.number(int64(len(items)))
	for _, item := range items {
		put(e, item)
	}
}

func (e *encoder) flag(set bool) bool {
	if set {
		e.number(1)
	} else {
		e.number(0)
	}
	return set
}

// encodeEntry takes appends as encodeAppend made them.
func encodeEntry(id eventlog.WriteID, grants []grant, appends [][]byte) []byte {
	e := &encoder{entryFormat}
	putText(e, id.Writer)
	e.number(id.Run)
	e.number(id.Sequence)
	putList(e, grants, putGrant)
	putList(e, appends, func(e *encoder, encoded []byte) { *e = append(*e, encoded...) })
	return *e
}

func encodeAppend(chain eventlog.Chain) []byte {
	e := make(encoder, 0, 512)
	putList(&e, chain, putRequest)
	return e
}

func putGrant(e *encoder, g grant) {
	putText(e, g.Lease)
	putText(e, g.Node)
	putText(e, g.Instance)
	putText(e, g.Claim)
}

func putRequest(e *encoder, r dcb.AppendRequest) {
	putList(e, r.Events, putRecord)
	putText(e, r.Key)
	putText(e, r.Fingerprint)
	putText(e, r.Fence.Lease)
	e.number(r.Fence.Token)
	if e.flag(r.Condition != nil) {
		putList(e, r.Condition.Query, putQueryItem)
		e.number(int64(r.Condition.After))
	}
	if e.flag(r.Bookmark != nil) {
		putText(e, r.Bookmark.Name)
		e.number(int64(r.Bookmark.From))
		e.number(int64(r.Bookmark.To))
	}
}

func putRecord(e *encoder, r dcb.Record) {
	putText(e, r.ID)
	e.number(r.Time.UnixNano())
	putText(e, r.Stream)
	putText(e, r.Type)
	e.number(int64(r.Version))
	putList(e, r.Tags, putText)
	putText(e, r.Data)
}

func putQueryItem(e *encoder, item dcb.QueryItem) {
	putText(e, item.Stream)
	putList(e, item.Types, putText)
	putList(e, item.Tags, putText)
	e.flag(item.All)
}

// A decoder yields zeros once it has met damage.
type decoder struct {
	rest    []byte
	damaged bool
}

func (d *decoder) number() int64 {
	n, size := binary.Varint(d.rest)
	if size <= 0 {
		d.rest, d.damaged = nil, true
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) length() int {
	n := d.number()
	if n < 0 || n > int64(len(d.rest)) {
		d.rest, d.damaged = nil, true
		return 0
	}
	return int(n)
}

func (d *decoder) bytes() []byte {
	n := d.length()
	text := d.rest[:n:n]
	d.rest = d.rest[n:]
	return text
}

func getText[T ~string](d *decoder) T { return T(d.bytes()) }

func getList[T any](d *decoder, get func(*decoder) T) []T {
	var items []T
	for n := d.length(); n > 0 && !d.damaged; n-- {
		items = append(items, get(d))
	}
	return items
}

func decodeEntry(data []byte) (eventlog.Change, error) {
	if len(data) > 0 && data[0] != entryFormat {
		return eventlog.Change{}, fmt.Errorf("the entry has format %d, and this build reads %d: upgrade this node", data[0], entryFormat)
	}
	d := &decoder{rest: data[min(1, len(data)):]}
	change := eventlog.Change{
		ID:      eventlog.WriteID{Writer: getText[string](d), Run: d.number(), Sequence: d.number()},
		Grants:  getList(d, getGrant),
		Appends: getList(d, func(d *decoder) eventlog.Chain { return getList(d, getRequest) }),
	}
	if d.damaged || len(d.rest) > 0 {
		return eventlog.Change{}, errors.New("the entry is damaged")
	}
	return change, nil
}

func getGrant(d *decoder) grant {
	return grant{Lease: getText[string](d), Node: getText[string](d), Instance: getText[string](d), Claim: getText[string](d)}
}

func getRequest(d *decoder) dcb.AppendRequest {
	r := dcb.AppendRequest{
		Events:      getList(d, getRecord),
		Key:         getText[string](d),
		Fingerprint: getText[idempotency.Fingerprint](d),
		Fence:       dcb.Fence{Lease: getText[string](d), Token: d.number()},
	}
	if d.number() != 0 {
		r.Condition = &dcb.Condition{Query: getList(d, getQueryItem), After: dcb.Position(d.number())}
	}
	if d.number() != 0 {
		r.Bookmark = &dcb.BookmarkMove{Name: getText[string](d), From: dcb.Position(d.number()), To: dcb.Position(d.number())}
	}
	return r
}

func getRecord(d *decoder) dcb.Record {
	return dcb.Record{
		Envelope: dcb.Envelope{
			ID:      getText[dcb.EventID](d),
			Time:    time.Unix(0, d.number()).UTC(),
			Stream:  getText[string](d),
			Type:    getText[string](d),
			Version: int(d.number()),
			Tags:    getList(d, getText[dcb.Tag]),
		},
		Data: d.bytes(),
	}
}

func getQueryItem(d *decoder) dcb.QueryItem {
	return dcb.QueryItem{
		Stream: getText[string](d),
		Types:  getList(d, getText[string]),
		Tags:   getList(d, getText[dcb.Tag]),
		All:    d.number() != 0,
	}
}

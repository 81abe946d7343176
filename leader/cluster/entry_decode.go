package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/eventlog"
)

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

func getGrant(d *decoder) eventlog.Grant {
	return eventlog.Grant{Lease: getText[string](d), Node: getText[string](d), Instance: getText[string](d), Claim: getText[string](d)}
}

func getRequest(d *decoder) dcb.AppendRequest {
	r := dcb.AppendRequest{
		Events:      getList(d, getRecord),
		Key:         getText[string](d),
		Fingerprint: getText[idempotency.Fingerprint](d),
		Fence:       dcb.Fence{Lease: getText[string](d), Token: d.number()},
	}
	hasCondition := d.number() != 0
	if hasCondition {
		r.Condition = &dcb.Condition{Query: getList(d, getQueryItem), After: dcb.Position(d.number())}
	}
	hasBookmark := d.number() != 0
	if hasBookmark {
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
		Data: bytes.Clone(d.bytes()), // the caller gets it, and the entry may still be sent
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

package cluster

import (
	"encoding/binary"

	"github.com/duly-go/duly/dcb"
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

func (e *encoder) flag(set bool) {
	if set {
		e.number(1)
	} else {
		e.number(0)
	}
}

// encodeEntry takes appends as encodeAppend made them.
func encodeEntry(id eventlog.WriteID, grants []eventlog.Grant, appends [][]byte) []byte {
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

func putGrant(e *encoder, g eventlog.Grant) {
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
	e.flag(r.Condition != nil)
	if r.Condition != nil {
		putList(e, r.Condition.Query, putQueryItem)
		e.number(int64(r.Condition.After))
	}
	e.flag(r.Bookmark != nil)
	if r.Bookmark != nil {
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

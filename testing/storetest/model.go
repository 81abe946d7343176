package storetest

import (
	"math"
	"slices"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
)

// A model is the contract in its most naive form. It shares no logic with
// package dcb, whose matching a store may use, so a fault there shows too.
type model struct {
	log       []dcb.Record
	keys      map[string]spentKey
	bookmarks map[string]dcb.Position
	tokens    map[string]int64
}

type spentKey struct {
	fingerprint idempotency.Fingerprint
	first       dcb.Result
}

func newModel() *model {
	return &model{keys: map[string]spentKey{}, bookmarks: map[string]dcb.Position{}, tokens: map[string]int64{}}
}

func (m *model) head() dcb.Position {
	if len(m.log) == 0 {
		return 0
	}
	return m.log[len(m.log)-1].Position
}

func (m *model) bookmark(name string) dcb.Position {
	if position, exists := m.bookmarks[name]; exists {
		return position
	}
	return dcb.NoBookmark
}

func (m *model) lookup(key string, fingerprint idempotency.Fingerprint) (dcb.Result, error) {
	spent, known := m.keys[key]
	if fingerprint != "" && spent.fingerprint != "" && fingerprint != spent.fingerprint {
		return dcb.Result{}, idempotency.ErrKeyReused
	}
	spent.first.Duplicate = known
	return spent.first, nil
}

// judge returns the request's error, or its first result if it is a repeat, or neither.
func (m *model) judge(request dcb.AppendRequest) (dcb.Result, error) {
	if token, granted := m.tokens[request.Fence.Lease]; request.Fence != (dcb.Fence{}) && (!granted || token != request.Fence.Token) {
		return dcb.Result{}, dcb.ErrFenced
	}
	if move := request.Bookmark; move != nil && m.bookmark(move.Name) != move.From {
		return dcb.Result{}, dcb.ErrBookmarkMoved
	}
	if first, err := m.lookup(request.Key, request.Fingerprint); err != nil || first.Duplicate {
		return first, err
	}
	switch condition := request.Condition; {
	case condition == nil:
	case condition.After > m.head():
		return dcb.Result{}, dcb.ErrInvalid
	case len(m.between(condition.Query, condition.After, m.head())) > 0:
		return dcb.Result{}, dcb.ErrConflict
	}
	return dcb.Result{}, nil
}

// commit takes the store's result, since ids and times are the store's to choose.
func (m *model) commit(request dcb.AppendRequest, result dcb.Result) {
	if move := request.Bookmark; move != nil {
		m.bookmarks[move.Name] = move.To
	}
	if result.Duplicate || len(result.Events) == 0 {
		return
	}
	m.log = append(m.log, result.Events...)
	if request.Key != "" {
		m.keys[request.Key] = spentKey{request.Fingerprint, result}
	}
}

// matches returns all that the request's range holds, whatever its limit.
func (m *model) matches(request dcb.ReadRequest) []dcb.Record {
	if request.UpTo == 0 {
		request.UpTo = math.MaxInt64
	}
	records := m.between(request.Query, request.After, request.UpTo)
	if request.Backward {
		slices.Reverse(records)
	}
	return records
}

func (m *model) between(query dcb.Query, after, upTo dcb.Position) []dcb.Record {
	var records []dcb.Record
	for _, record := range m.log {
		if after < record.Position && record.Position <= upTo && selects(query, record) {
			records = append(records, record)
		}
	}
	return records
}

func selects(query dcb.Query, record dcb.Record) bool {
	lacks := func(tag dcb.Tag) bool { return !slices.Contains(record.Tags, tag) }
	return slices.ContainsFunc(query, func(item dcb.QueryItem) bool {
		inStream := item.Stream == "" || item.Stream == record.Stream
		ofType := len(item.Types) == 0 || slices.Contains(item.Types, record.Type)
		return inStream && ofType && !slices.ContainsFunc(item.Tags, lacks)
	})
}

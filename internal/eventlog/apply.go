package eventlog

import (
	"errors"
	"fmt"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
)

// An Outcome is what became of a [Chain].
type Outcome struct {
	// Results are those of the requests before the refused one.
	Results []dcb.Result
	// Refusal is nil, or says why the chain stopped: [dcb.ErrFenced],
	// [dcb.ErrBookmarkMoved], [idempotency.ErrKeyReused], [dcb.ErrConflict] or
	// [dcb.ErrInvalid].
	Refusal error
}

// Apply carries out the chain up to its first refusal. The same chain on the
// same log always has the same outcome. The results' events are the chain's
// own, with their positions and keys set; it may be applied again after a rollback.
func (tx *Tx) Apply(chain Chain) (Outcome, error) {
	outcome := Outcome{Results: make([]dcb.Result, 0, len(chain))}
	for i := range chain {
		result, err := tx.apply(&chain[i])
		if isRefusal(err) {
			outcome.Refusal = err
			break
		}
		if err != nil {
			return Outcome{}, err
		}
		outcome.Results = append(outcome.Results, result)
	}
	if len(outcome.Results) == 0 {
		outcome.Results = nil
	}
	return outcome, nil
}

func isRefusal(err error) bool {
	return err != nil && (errors.Is(err, dcb.ErrConflict) || errors.Is(err, dcb.ErrFenced) ||
		errors.Is(err, dcb.ErrBookmarkMoved) || errors.Is(err, idempotency.ErrKeyReused) || errors.Is(err, dcb.ErrInvalid))
}

func (tx *Tx) apply(request *dcb.AppendRequest) (dcb.Result, error) {
	if err := tx.checkFence(request.Fence); err != nil {
		return dcb.Result{}, err
	}
	if err := tx.checkBookmark(request.Bookmark); err != nil {
		return dcb.Result{}, err
	}
	result, err := tx.conn.lookup(request.Key, request.Fingerprint)
	if err == nil && !result.Duplicate {
		result, err = tx.appendNew(request)
	}
	if err == nil {
		tx.moveBookmark(request.Bookmark)
	}
	return result, err
}

func (tx *Tx) appendNew(request *dcb.AppendRequest) (dcb.Result, error) {
	if err := tx.checkCondition(request.Condition); err != nil {
		return dcb.Result{}, err
	}
	if len(request.Events) == 0 {
		return dcb.Result{Position: tx.head}, nil
	}
	ids, err := tx.checkIDs(request.Events)
	if err != nil {
		return dcb.Result{}, err
	}
	if err := tx.insertAll(request, ids); err != nil {
		return dcb.Result{}, err
	}
	return dcb.Result{Position: tx.head, Events: request.Events}, nil
}

func (tx *Tx) checkCondition(condition *dcb.Condition) error {
	switch {
	case condition == nil:
		return nil
	case condition.After > tx.head:
		return fmt.Errorf("%w: the condition's position %d is past the head, %d: take it from a read of this store",
			dcb.ErrInvalid, condition.After, tx.head)
	}
	event, found, err := tx.firstMatch(condition)
	if found {
		return fmt.Errorf("%w: event %.80q at position %d matches the condition and stands after %d",
			dcb.ErrConflict, event.Type, event.Position, condition.After)
	}
	return err
}

func (tx *Tx) firstMatch(condition *dcb.Condition) (dcb.Envelope, bool, error) {
	if tx.tail.covers(condition.After) {
		event, found := tx.tail.firstMatch(condition)
		return event, found, nil
	}
	request := dcb.ReadRequest{Query: condition.Query, After: condition.After, Limit: 1}
	page, err := tx.conn.readPage(request, tx.head, func() error { return nil })
	if len(page.Records) == 0 {
		return dcb.Envelope{}, false, err
	}
	return page.Records[0].Envelope, true, nil
}

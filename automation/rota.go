package automation

import (
	"time"

	"github.com/duly-go/duly/dcb"
)

// A rota decides which due items get a turn, so that those which fail, or stay
// although handled, neither spin nor starve the rest. Such an item is set aside
// with a delay of its own, and gets at most one turn in a round. A round ends
// when every item that was on the list at its start has had its turn.
//
// It is pacing only: forgetting it just brings the next attempts forward.
type rota[K ID, V any] struct {
	aside map[K]*aside
	round round
	scans int
}

type round struct {
	number int
	open   bool
	head   dcb.Position
	// counted says that it has added to the failures in a row.
	counted bool
	// newFailure says that an item failed for its first time.
	newFailure bool
}

type aside struct {
	// event, dueAt and position tell the item as it was set aside from a changed one.
	event    dcb.EventID
	dueAt    time.Time
	position dcb.Position

	failures int
	round    int
	until    time.Time
	scan     int
}

func (r *rota[K, V]) begin(head dcb.Position) {
	if !r.round.open {
		r.round = round{number: r.round.number + 1, open: true, head: head}
	}
}

// setAside withholds an item until the given time.
func (r *rota[K, V]) setAside(item Item[K, V], failures int, until time.Time) {
	if r.aside == nil {
		r.aside = map[K]*aside{}
	}
	r.aside[item.ID] = &aside{
		event: item.Event, dueAt: item.DueAt, position: item.Position,
		failures: failures, round: r.round.number, until: until,
	}
}

// failures returns how often in a row the item has failed.
func (r *rota[K, V]) failures(item Item[K, V]) int {
	if a := r.aside[item.ID]; a != nil && a.event == item.Event {
		return a.failures
	}
	return 0
}

// pick returns up to size items whose turn it is. complete says that due holds
// every due item, so that any other has left and can be forgotten.
func (r *rota[K, V]) pick(due []Item[K, V], complete bool, now time.Time, size int) []Item[K, V] {
	if len(r.aside) == 0 {
		return due[:min(size, len(due))]
	}
	r.scans++
	var picked []Item[K, V]
	for _, item := range due {
		a := r.aside[item.ID]
		if a != nil && (a.event != item.Event || !a.dueAt.Equal(item.DueAt) || a.failures == 0 && item.Position > a.position) {
			delete(r.aside, item.ID) // an event has made new work of it
			a = nil
		}
		if a != nil {
			a.scan = r.scans
		}
		if len(picked) < size && (a == nil || a.round != r.round.number && !a.until.After(now)) {
			picked = append(picked, item)
		}
	}
	if complete {
		for id, a := range r.aside {
			if a.scan != r.scans {
				delete(r.aside, id)
			}
		}
	}
	return picked
}

// endUnlessOwed ends the round unless one of the next items belongs to it.
func (r *rota[K, V]) endUnlessOwed(next []Item[K, V]) {
	for _, item := range next {
		if item.Position <= r.round.head {
			return
		}
	}
	r.round.open = false
}

// nextTurn returns when the first item set aside may come again, and whether
// any of them has failed.
func (r *rota[K, V]) nextTurn() (first time.Time, failing bool) {
	for _, a := range r.aside {
		if first.IsZero() || a.until.Before(first) {
			first = a.until
		}
		failing = failing || a.failures > 0
	}
	return first, failing
}

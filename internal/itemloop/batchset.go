package itemloop

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

// A batchSet holds the batches that are running, and those that have ended since
// the loop last looked. They may outlast the lease that they began under.
type batchSet[K ID, V any] struct {
	// changed is signalled when a batch ends or becomes overdue.
	changed chan struct{}

	// mu guards the rest.
	mu sync.Mutex
	// running says of each batch whether it is overdue.
	running map[*batch[K, V]]bool
	overdue int
	ended   []*batch[K, V]
	// late are those that have become overdue since the loop last looked, and alarm
	// describes the last of them.
	late  []*batch[K, V]
	alarm *ops.Failure
	// lost is the last fence that a write has shown to be gone, by lostErr.
	lost    dcb.Fence
	lostErr error
}

func (s *batchSet[K, V]) add(b *batch[K, V]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		s.running = map[*batch[K, V]]bool{}
	}
	s.running[b] = false
}

func (s *batchSet[K, V]) end(b *batch[K, V]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[b] {
		s.overdue--
	}
	delete(s.running, b)
	if len(s.running) == 0 {
		s.running = nil
	}
	if b.out.fenced != nil {
		s.lost, s.lostErr = b.input.Fence, b.out.fenced
	}
	s.ended = append(s.ended, b)
	s.signal()
}

// setOverdue notes that a batch runs on after the given cancellation, or with nil
// that it has come back.
func (s *batchSet[K, V]) setOverdue(b *batch[K, V], cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if was, running := s.running[b]; !running || was == (cause != nil) {
		return
	}
	s.running[b] = cause != nil
	if cause == nil {
		s.overdue--
		return
	}
	s.overdue++
	s.late = append(s.late, b)
	s.alarm = &ops.Failure{
		Item: b.current().Item,
		Error: fmt.Sprintf("the call ignores its cancellation (%v), and keeps its lane and its worker until it returns: "+
			"have it pass its context on", cause),
	}
	s.signal()
}

func (s *batchSet[K, V]) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *batchSet[K, V]) takeNews() (ended, late []*batch[K, V], alarm *ops.Failure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ended, late, alarm = s.ended, s.late, s.alarm
	s.ended, s.late, s.alarm = nil, nil, nil
	return ended, late, alarm
}

// fenced returns the error of a write that has shown the fence to be gone, once.
func (s *batchSet[K, V]) fenced(fence dcb.Fence) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lost == fence {
		err, s.lostErr = s.lostErr, nil
	}
	return err
}

// count counts the batches that are running and not overdue.
func (s *batchSet[K, V]) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.running) - s.overdue
}

func (s *batchSet[K, V]) awaited() bool { return s.count() > 0 }

func (s *batchSet[K, V]) hasEnded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.ended) > 0
}

func (s *batchSet[K, V]) overdueCalls() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.overdue
}

// A numberedCall is a call with the number of its batch, which orders calls of equal age.
type numberedCall struct {
	ops.Call
	number int
}

func byAge(a, b numberedCall) int { return cmp.Or(a.Since.Compare(b.Since), a.number-b.number) }

// calls returns those in flight, in no order, and how many are overdue.
func (s *batchSet[K, V]) calls() (calls []numberedCall, overdue int) {
	s.mu.Lock()
	batches, overdue := slices.Collect(maps.Keys(s.running)), s.overdue
	s.mu.Unlock()
	for _, b := range batches {
		calls = append(calls, numberedCall{b.current(), b.number})
	}
	return calls, overdue
}

// items names those in flight, oldest first.
func (s *batchSet[K, V]) items() (items []string) {
	calls, _ := s.calls()
	slices.SortFunc(calls, byAge)
	for _, call := range calls {
		items = append(items, call.Item)
	}
	return items
}

func (s *batchSet[K, V]) inspect(status *ops.Status) {
	calls, overdue := s.calls()
	status.CallsInFlight, status.CallsOverdue = len(calls), overdue
	if len(calls) > 0 {
		status.OldestCall = new(slices.MinFunc(calls, byAge).Call)
	}
}

// overdueAfter is how long a call has to return once it is cancelled.
const overdueAfter = time.Second

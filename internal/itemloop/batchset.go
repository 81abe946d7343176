package itemloop

import (
	"fmt"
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

func (f *batchSet[K, V]) add(b *batch[K, V]) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.running == nil {
		f.running = map[*batch[K, V]]bool{}
	}
	f.running[b] = false
}

func (f *batchSet[K, V]) end(b *batch[K, V]) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.running[b] {
		f.overdue--
	}
	delete(f.running, b)
	if len(f.running) == 0 {
		f.running = nil
	}
	if b.out.fenced != nil {
		f.lost, f.lostErr = b.input.Fence, b.out.fenced
	}
	f.ended = append(f.ended, b)
	f.signal()
}

// setOverdue notes that a batch runs on after the given cancellation, or with nil
// that it has come back.
func (f *batchSet[K, V]) setOverdue(b *batch[K, V], cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if was, running := f.running[b]; !running || was == (cause != nil) {
		return
	}
	f.running[b] = cause != nil
	if cause == nil {
		f.overdue--
		return
	}
	f.overdue++
	f.late = append(f.late, b)
	f.alarm = &ops.Failure{
		Item: b.current().Item,
		Error: fmt.Sprintf("the call ignores its cancellation (%v), and keeps its lane and its worker until it returns: "+
			"have it pass its context on", cause),
	}
	f.signal()
}

func (f *batchSet[K, V]) signal() {
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

func (f *batchSet[K, V]) takeNews() (ended, late []*batch[K, V], alarm *ops.Failure) {
	f.mu.Lock()
	defer f.mu.Unlock()
	ended, late, alarm = f.ended, f.late, f.alarm
	f.ended, f.late, f.alarm = nil, nil, nil
	return ended, late, alarm
}

// fenced returns the error of a write that has shown the fence to be gone, once.
func (f *batchSet[K, V]) fenced(fence dcb.Fence) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lost == fence {
		err, f.lostErr = f.lostErr, nil
	}
	return err
}

// count counts the batches that are running and not overdue.
func (f *batchSet[K, V]) count() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.running) - f.overdue
}

func (f *batchSet[K, V]) awaited() bool { return f.count() > 0 }

func (f *batchSet[K, V]) hasEnded() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.ended) > 0
}

func (f *batchSet[K, V]) overdueCalls() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.overdue
}

// calls returns those in flight, oldest first, and how many are overdue.
func (f *batchSet[K, V]) calls() (calls []ops.Call, overdue int) {
	f.mu.Lock()
	batches, overdue := make([]*batch[K, V], 0, len(f.running)), f.overdue
	for b := range f.running {
		batches = append(batches, b)
	}
	f.mu.Unlock()
	slices.SortFunc(batches, func(a, b *batch[K, V]) int { return a.number - b.number })
	for _, b := range batches {
		calls = append(calls, b.current())
	}
	slices.SortStableFunc(calls, func(a, b ops.Call) int { return a.Since.Compare(b.Since) })
	return calls, overdue
}

func (f *batchSet[K, V]) items() (items []string) {
	calls, _ := f.calls()
	for _, call := range calls {
		items = append(items, call.Item)
	}
	return items
}

func (f *batchSet[K, V]) inspect(status *ops.Status) {
	calls, overdue := f.calls()
	status.CallsInFlight, status.CallsOverdue = len(calls), overdue
	if len(calls) > 0 {
		status.OldestCall = new(calls[0])
	}
}

// overdueAfter is how long a call has to return once it is cancelled.
const overdueAfter = time.Second

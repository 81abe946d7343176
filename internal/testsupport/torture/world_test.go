//go:build linux

package torture

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

type outageKind int

const (
	fails outageKind = iota
	hangs
	losesReplies
	outageKinds
)

// A world is all the outside systems. Each acts once for a key, and keeps books.
type world struct {
	// url is set before any call, and never changes.
	url string

	// These are atomic, since each call has a goroutine of its own.

	// outages counts the faults of each kind that are in force.
	outages [outageKinds]atomic.Int32
	// calls counts all calls, and repeats those whose key had taken effect before.
	calls, repeats atomic.Int64
	// lastCaller is the name of the host that called last.
	lastCaller atomic.Value
	// loseNextPayment loses the reply to one paid transfer.
	loseNextPayment atomic.Bool

	// mu guards files, and what they hold.
	mu    sync.Mutex
	files map[topic]*file
}

type topic struct{ system, subject string }

// A file is what a system knows about one subject.
type file struct {
	calls int
	keys  map[string]bool
	// effects are by key.
	effects map[string]effect
}

type effect struct {
	reference string
	cents     int64
}

func newWorld(t *testing.T) *world {
	w := &world{files: map[topic]*file{}}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		var call Call
		if err := json.NewDecoder(in.Body).Decode(&call); err != nil {
			panic(http.ErrAbortHandler)
		}
		w.receive(call)
		// A call that hung is still carried out, whether or not its caller waits.
		for w.has(hangs) && t.Context().Err() == nil {
			rest(t.Context(), 5*time.Millisecond)
		}
		if w.has(fails) {
			out.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		answer := w.act(call)
		// Widens the moment at which a thing is done and nobody knows.
		time.Sleep(3 * time.Millisecond)
		paid := call.System == Transfers && answer.Reference != ""
		lose := w.has(losesReplies)
		if !lose && paid {
			lose = w.loseNextPayment.Swap(false)
		}
		if lose {
			panic(http.ErrAbortHandler)
		}
		_ = json.NewEncoder(out).Encode(answer) // fails only if the caller has gone
	}))
	t.Cleanup(server.Close)
	w.url = server.URL
	return w
}

func (w *world) has(a outageKind) bool { return w.outages[a].Load() > 0 }

func (w *world) beginOutage(a outageKind) (heal func()) {
	w.outages[a].Add(1)
	return func() { w.outages[a].Add(-1) }
}

func (w *world) receive(call Call) {
	w.calls.Add(1)
	w.lastCaller.Store(call.From)
	w.mu.Lock()
	defer w.mu.Unlock()
	about := topic{call.System, call.Subject}
	if w.files[about] == nil {
		w.files[about] = &file{keys: map[string]bool{}, effects: map[string]effect{}}
	}
	w.files[about].keys[call.Key] = true
}

func (w *world) act(call Call) Answer {
	w.mu.Lock()
	defer w.mu.Unlock()
	f := w.files[topic{call.System, call.Subject}]
	f.calls++
	// A passing decline ends before the bank's three attempts do, so that a late
	// call cannot pay a transfer that was rightly given up.
	switch bucket := crc32.ChecksumIEEE([]byte(call.Subject)) % 12; {
	case bucket == 0 && call.System != Mail:
		return Answer{Refused: true}
	case call.System == Transfers && (bucket == 1 || bucket == 2 && f.calls <= 2):
		return Answer{Declined: true}
	}
	if _, done := f.effects[call.Key]; done {
		w.repeats.Add(1)
	} else {
		f.effects[call.Key] = effect{fmt.Sprintf("%s-%s-%d", call.System, call.Subject, f.calls), call.Cents}
	}
	return Answer{Reference: f.effects[call.Key].reference}
}

// known counts the transfers and orders that have reached a gateway.
func (w *world) known(subjects []topic) (count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range subjects {
		if w.files[s] != nil {
			count++
		}
	}
	return count
}

package dulytest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

const maxNotes = 5

// A whenResult is what one When did.
type whenResult struct {
	// begun is false before the first When.
	begun bool
	// from and to are the head before it, and at the next Given.
	from, to dcb.Position
	// injected are the positions of events that the test stored in its course.
	injected map[dcb.Position]bool
	// tallies count the work of each processor, by name.
	tallies map[string]*tally
	// failures and skips are in order, and of all processors.
	failures []failure
	skips    []ops.Skipped

	// result and err are the outcome of its command, if it had one.
	result dcb.Result
	err    error
}

// A tally sums the outcomes of one worker's steps.
type tally struct {
	read, handled, failed int
}

type failure struct {
	processor, item string
	err             error
}

// when begins a When step.
func (r *harness) when() {
	r.t.Helper()
	r.ready()
	r.last = whenResult{begun: true, from: r.store.head(), to: -1}
}

// ready makes sure that the app is up and that no error went unnoticed.
func (r *harness) ready() {
	r.t.Helper()
	r.noticeError()
	r.must(r.boot())
}

func (r *harness) noticeError() {
	r.t.Helper()
	if err := r.unasserted; err != nil {
		r.unasserted = nil
		r.expect(false, "%s", unexpected(err))
	}
}

func unexpected(err error) string {
	if errors.Is(err, dcb.ErrRejected) {
		return fmt.Sprintf("the command was rejected: %v\nif it should be, say so with ThenRejected", err)
	}
	return fmt.Sprintf("the command failed: %v\nif it should, say so with ThenFailed", err)
}

// then returns the When that an assertion is about.
func (r *harness) then() *whenResult {
	r.t.Helper()
	if !r.last.begun {
		r.must(errors.New("there is nothing to assert on yet: put a When step before this Then"))
	}
	return &r.last
}

// stored returns the events that the last When stored, without Duly's own.
func (r *harness) stored() (events []dcb.Record) {
	for _, event := range r.store.after(r.last.from) {
		inRound := r.last.to < 0 || event.Position <= r.last.to
		if inRound && event.Stream != dcb.SystemStream && !r.last.injected[event.Position] {
			events = append(events, event)
		}
	}
	return events
}

func (r *harness) observe(event ops.Event) {
	switch e := event.(type) {
	case ops.ItemFailed:
		r.last.failures = append(r.last.failures, failure{e.Processor, e.Item, e.Err})
		r.keys.noteFailure(e.Item)
	case ops.Failed:
		// A batch fails with the error of its last item, which is noted already.
		if n := len(r.last.failures); n == 0 || r.last.failures[n-1].item == "" || !errors.Is(e.Err, r.last.failures[n-1].err) {
			r.last.failures = append(r.last.failures, failure{processor: e.Processor, err: e.Err})
		}
	case ops.Skipped:
		r.last.skips = append(r.last.skips, e)
	}
}

func (r *whenResult) tally(name string) *tally {
	if r.tallies[name] == nil {
		if r.tallies == nil {
			r.tallies = map[string]*tally{}
		}
		r.tallies[name] = &tally{}
	}
	return r.tallies[name]
}

// failedWith reports whether a failure of the named processor holds the text.
func (r *whenResult) failedWith(processor, text string) bool {
	for _, f := range r.failures {
		if f.processor == processor && strings.Contains(f.err.Error(), text) {
			return true
		}
	}
	return false
}

// notes lists what went wrong in the When, which is usually why a test fails.
func (r *whenResult) notes() string {
	var notes strings.Builder
	seen := map[string]bool{}
	add := func(note string) {
		if !seen[note] && len(seen) < maxNotes {
			seen[note] = true
			notes.WriteString("\nnote: " + note)
		}
	}
	for _, f := range r.failures {
		add(f.String())
	}
	for _, skip := range r.skips {
		if skip.Rejection != nil {
			add(fmt.Sprintf("%s skipped an event, since its command was rejected: %v", skip.Processor, skip.Rejection))
		}
	}
	return notes.String()
}

func (f failure) String() string {
	text := fmt.Sprintf("%s failed: %v", f.processor, f.err)
	if f.item != "" {
		text = fmt.Sprintf("%s failed on item %q: %v", f.processor, f.item, f.err)
	}
	if panicked, ok := errors.AsType[*ops.PanicError](f.err); ok {
		text += "\n" + panicked.Stack
	}
	if errors.Is(f.err, dcb.ErrInvalid) && strings.Contains(text, "Config.Streams") {
		text += " (a test without a Config declares it with WithStreams)"
	}
	return text
}

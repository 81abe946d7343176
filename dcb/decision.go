package dcb

import (
	"context"
	"sync"
	"time"
)

// A Decision is one attempt at a command. Every load sees the log as of the
// same position, and what was raised is stored only if nothing that the loads
// would have matched has been stored since.
type Decision struct {
	// These never change.
	reader Reader
	head   Position // every load ends here
	now    time.Time

	// mu guards the rest, since a command may load from several goroutines.
	mu       sync.Mutex
	boundary Query    // all that was loaded, which becomes the append's condition
	raised   []Record // the events to append
	err      error    // the first load or raise that failed
}

// Now returns the time of the decision by the app's clock. Its events carry it.
func (d *Decision) Now() time.Time { return d.now }

// Raise adds an event to the outcome, with any tags beyond the payload's own.
// Loads of this decision do not see it. An event that cannot be encoded fails
// the command.
func (d *Decision) Raise(event Payload, tags ...Tag) {
	record, err := Encode(event, tags...)
	if err != nil {
		_ = d.fail(err)
		return
	}
	record.Time = d.now
	d.mu.Lock()
	defer d.mu.Unlock()
	d.raised = append(d.raised, record)
}

func (d *Decision) load(ctx context.Context, request ReadRequest, visit func(Record) error) error {
	d.mu.Lock()
	d.boundary = append(d.boundary, request.Query...)
	d.mu.Unlock()
	if request.After >= d.head {
		// Not left to the store, where an UpTo of 0 would leave the range open.
		return request.Validate()
	}
	request.UpTo = d.head
	for record, err := range ReadAll(ctx, d.reader, request) {
		if err == nil {
			err = visit(record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fail remembers the first error, so that a command which ignores a failed
// load cannot decide on half a history.
func (d *Decision) fail(err error) error {
	if err != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.err == nil {
			d.err = err
		}
	}
	return err
}

// Decide runs a command once against the log up to head and returns the append
// that it asks for, without storing anything. Applications call their app's
// Execute, which adds keys, tracing and retries to this.
func Decide(ctx context.Context, command Command, reader Reader, head Position, now time.Time) (AppendRequest, error) {
	if command == nil {
		return AppendRequest{}, invalid("the command is nil")
	}
	d := &Decision{reader: reader, head: head, now: now}
	err := command.Execute(ctx, d)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err != nil {
		err = d.err
	}
	if err != nil {
		return AppendRequest{}, err
	}
	request := AppendRequest{Events: d.raised}
	if len(d.boundary) > 0 {
		request.Condition = &Condition{Query: d.boundary, After: head}
	}
	return request, nil
}

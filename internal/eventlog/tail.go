package eventlog

import "github.com/duly-go/duly/dcb"

const tailLength = 256

// A tail is the envelopes of the newest events, as far as this process wrote
// them. Most conditions are about these alone, and need no statement.
type tail struct {
	ring   [tailLength]dcb.Envelope
	head   dcb.Position
	length dcb.Position
}

// resumeAt forgets the tail if another process has written since.
func (t *tail) resumeAt(head dcb.Position) {
	if head != t.head {
		t.head, t.length = head, 0
	}
}

func (t *tail) add(event *dcb.Envelope) {
	slot := &t.ring[event.Position%tailLength]
	spare := slot.Tags[:0]
	*slot = *event
	slot.Tags = spare
	slot.Tags = append(slot.Tags, event.Tags...) // the caller gets the event's own slice
	t.head, t.length = event.Position, min(t.length+1, tailLength)
}

func (t *tail) covers(after dcb.Position) bool { return after >= t.head-t.length }

// firstMatch returns the first event that breaks a condition which the tail
// covers. Its tags are valid until the next add.
func (t *tail) firstMatch(condition *dcb.Condition) (dcb.Envelope, bool) {
	for position := condition.After + 1; position <= t.head; position++ {
		if event := t.ring[position%tailLength]; condition.Query.Matches(event) {
			return event, true
		}
	}
	return dcb.Envelope{}, false
}

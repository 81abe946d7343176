package apptest

import (
	"context"
	"fmt"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
)

// Job is the one entity of the tests' domain.
const Job dcb.Entity[string] = "job"

type (
	// Added puts a job on the list, due at once unless Due is set.
	Added struct {
		Job string
		Due time.Time `json:",omitzero"`
	}
	// Deferred withholds a job and counts an attempt.
	Deferred struct {
		Job   string
		Until time.Time
	}
	// Done takes a job off the list.
	Done string
	// Noise concerns nobody.
	Noise struct{}
)

// EventType implements dcb.Payload.
func (Added) EventType() string { return "Added" }

// EventType implements dcb.Payload.
func (Deferred) EventType() string { return "Deferred" }

// EventType implements dcb.Payload.
func (Done) EventType() string { return "Done" }

// EventType implements dcb.Payload.
func (Noise) EventType() string { return "Noise" }

// Tags names the job.
func (e Done) Tags() []dcb.Tag { return []dcb.Tag{Job.Tag(string(e))} }

// Many returns count Added events, of jobs prefix0, prefix1 and so on.
func Many(prefix string, count int) []dcb.Payload {
	events := make([]dcb.Payload, count)
	for i := range events {
		events[i] = Added{Job: fmt.Sprint(prefix, i)}
	}
	return events
}

type (
	// Item is a job with the number of its deferrals.
	Item = automation.Item[string, int]
	// Handler handles a job.
	Handler = func(context.Context, *automation.Writer, Item) error

	queue = automation.Queue[string, int]
)

// JobList returns the to-do list "Jobs".
func JobList() *automation.QueueList[string, int] {
	return automation.NewTodoList("Jobs", dcb.NewFold(
		dcb.On(func(q *queue, e dcb.Event[Added]) { q.AddAt(e.Data.Job, 0, e.Data.Due) }),
		dcb.On(func(q *queue, e dcb.Event[Deferred]) {
			q.Update(e.Data.Job, func(deferrals *int) { *deferrals++ })
			q.Defer(e.Data.Job, e.Data.Until)
		}),
		dcb.On(func(q *queue, e dcb.Event[Done]) { q.Remove(string(e.Data)) }),
	))
}

// Work returns the automation "Work" over a new [JobList].
func Work(handle Handler) *automation.Automation[string, int] {
	return automation.New("Work", JobList(), handle)
}

// Finish is the handler that succeeds.
func Finish(ctx context.Context, w *automation.Writer, item Item) error {
	_, err := w.Raise(ctx, Done(item.ID), item.Key("done"))
	return err
}

// Logged returns a handler that notes each job before handle gets it.
func Logged(calls *List[string], handle Handler) Handler {
	return func(ctx context.Context, w *automation.Writer, item Item) error {
		calls.Add(item.ID)
		return handle(ctx, w, item)
	}
}

// Pass lets fake time pass, and waits until everything is idle.
func Pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

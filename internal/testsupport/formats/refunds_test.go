package formats

import (
	"context"
	"testing"
	"time"

	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
)

// The bank answers for all three refunds at noon, but none can be booked that day.
// One meets a conflict. Two are rejected, and an operator retries one of those.
const contended, parked, retried = "contended", "parked", "retried"

type (
	returned struct{ Order string }
	refunded struct{ Order, Day string }
	refusal  struct{ error }
)

func (returned) EventType() string { return "Returned" }
func (refunded) EventType() string { return "Refunded" }

func (r refusal) Execute(context.Context, *dcb.Decision) error { return r.error }

// refundList keeps answers, each of which is the day of its call.
func refundList(now time.Time) *managed.List[returned] {
	return managed.New("Refund", managed.Translation[returned, string]{
		System:    "Bank",
		Collect:   dcb.NewFold(dcb.On(func(c *managed.Collector[returned], e dcb.Event[returned]) { c.Add(e.Data.Order, e.Data) })),
		Translate: func(context.Context, managed.Item[returned]) (string, error) { return now.Format(time.DateOnly), nil },
		OnAnswer: func(item managed.Item[returned], day string) dcb.Command {
			switch {
			case now.After(noon):
				return dcb.Raise(refunded{item.ID, day})
			case item.ID == contended:
				return refusal{dcb.ErrConflict}
			}
			return refusal{dcb.Reject("closed")}
		},
		OnExhausted: managed.Silent[returned],
		Backfill:    true,
	})
}

// checkRefunds looks at the list as it was left, before it goes on.
func (s *scene) checkRefunds(t *testing.T) {
	Equal(t, "the contended refund", rowOf(t, s.refunds, contended).String(), "processing, attempt 1 of 10")
	Equal(t, "that its answer is kept", rowOf(t, s.refunds, contended).Answered, true)
	Equal(t, "the retried refund", rowOf(t, s.refunds, retried).Status, managed.Pending)

	row, origin := rowOf(t, s.refunds, parked), Stored[returned](t, s)[0]
	Equal(t, "that the parked refund says why", row.LastError != "", true)
	Equal(t, "the parked refund", row, managed.Row[returned]{
		ID: parked, Value: origin.Data, Status: managed.Abandoned, Event: origin.ID, CorrelationID: dcb.Correlation.ID(origin.Envelope),
		AddedAt: noon, ProcessedAt: noon, Attempts: 1, MaxAttempts: 10, LastError: row.LastError, Answered: true,
	})
}

func rowOf[V any](t *testing.T, list *managed.List[V], id string) managed.Row[V] {
	t.Helper()
	row, _, err := list.Row(t.Context(), id)
	Must(t, err)
	return row
}

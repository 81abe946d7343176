package formats

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/automation/schedule"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/policy"
	"github.com/duly-go/duly/readmodel"
	"github.com/duly-go/duly/readmodel/sqlmodel"
)

var (
	order = dcb.Entity[string]("order")
	noon  = time.Date(2026, time.January, 5, 12, 0, 0, 123456789, time.UTC)
)

// The late order is shipped an hour after noon, and cannot be paid before.
const first, late, last = "Žofie <1>", "late", "last"

type (
	ordered   struct{ Order string }
	invoiced  struct{ Order string }
	shipped   struct{ Order string }
	paid      struct{ Order string }
	dayClosed struct{ Day string }
)

func (ordered) EventType() string   { return "Ordered" }
func (invoiced) EventType() string  { return "Invoiced" }
func (shipped) EventType() string   { return "Shipped" }
func (paid) EventType() string      { return "Paid" }
func (dayClosed) EventType() string { return "DayClosed" }
func (e ordered) Tags() []dcb.Tag   { return []dcb.Tag{order.Tag(e.Order)} }

type place string

func (id place) Execute(ctx context.Context, d *dcb.Decision) error {
	_, found, err := dcb.Last[ordered](ctx, d, order.Tag(string(id)))
	if found {
		return dcb.Reject("order %s exists", id)
	}
	d.Raise(ordered{string(id)})
	return err
}

func (id place) under(request string) []dcb.Option {
	return []dcb.Option{dcb.WithKey(idempotency.NewKey("place", id)), dcb.WithFingerprint(idempotency.NewFingerprint([]byte(request)))}
}

type (
	orders  = readmodel.Map[string, dcb.Position]
	parcels = automation.Queue[string, ordered]
)

// A scene is an app with one of each component that stores something.
type scene struct {
	*App
	orders   *readmodel.Publishing[orders]
	toShip   *automation.QueueList[string, ordered]
	payments *managed.List[string]
	refunds  *managed.List[returned]
	chores   *managed.List[string]
	// sales has obeyed its rebuild. report has skipped the late order, and owes one.
	sales, report table
	// folded counts the orders that no snapshot spared the models.
	folded atomic.Int64
	// keys are those that the outside world was given.
	keys List[string]
}

func (f fixture) newScene(t *testing.T, backend duly.Backend, now time.Time) *scene {
	db := f.openTables(t)
	s := &scene{
		refunds: refundList(now), chores: choreList(onAdded, onDeferred),
		sales: newTable("Sales", db, sqlmodel.Shared, now, ""), report: newTable("Report", db, sqlmodel.Local, now, late),
	}
	s.orders = readmodel.NewPublishing("Orders", dcb.NewFold(dcb.On(func(m *orders, e dcb.Event[ordered]) {
		s.folded.Add(1)
		m.Set(e.Data.Order, e.Position)
	})))
	ship := s.shipping()
	s.orders.Snapshots = readmodel.Snapshots{Dir: f.snapshots(), Version: 1}
	s.toShip.Snapshots = s.orders.Snapshots
	s.payments = managed.New("Pay", s.paying(now))
	invoice := policy.New("Invoice", policy.Config{Start: policy.FromNowOn, OnRejection: policy.Stall},
		policy.On(func(e dcb.Event[ordered]) dcb.Command { return dcb.Raise(invoiced(e.Data)) }))
	closeDay := schedule.New("CloseDay", schedule.Config{Cron: "@daily", Zone: "UTC", Missed: schedule.RunAll},
		func(ctx context.Context, w *automation.Writer, tick schedule.Tick) error {
			_, err := w.Raise(ctx, dayClosed{tick.At.Format(time.DateOnly)}, tick.Key("closed"))
			return err
		})
	s.App = Build(t, backend, configAt(now),
		s.orders, ship, s.payments, invoice, closeDay, s.refunds, s.chores, s.sales.Model, s.report.Model)
	return s
}

func configAt(now time.Time) duly.Config {
	return duly.Config{Instance: "a", Clock: func() time.Time { return now }}
}

func raise(t *testing.T, app *App, events ...dcb.Payload) {
	t.Helper()
	for _, event := range events {
		_, err := app.Execute(t.Context(), dcb.Raise(event))
		Must(t, err)
	}
}

func (s *scene) shipping() duly.Component {
	s.toShip = automation.NewTodoList("ToShip", dcb.NewFold(
		dcb.On(func(q *parcels, e dcb.Event[ordered]) {
			s.folded.Add(1)
			q.Add(e.Data.Order, e.Data)
			if e.Data.Order == late {
				q.Defer(late, noon.Add(time.Hour))
			}
		}),
		dcb.On(func(q *parcels, e dcb.Event[shipped]) { q.Remove(e.Data.Order) }),
	))
	return automation.New("Ship", s.toShip, func(ctx context.Context, w *automation.Writer, item automation.Item[string, ordered]) error {
		s.keys.Add(item.Key("shipped").String())
		_, err := w.Raise(ctx, shipped(item.Value), item.Key("shipped"))
		return err
	})
}

func (s *scene) paying(now time.Time) managed.Translation[string, bool] {
	return managed.Translation[string, bool]{
		System:  "Gateway",
		Collect: dcb.NewFold(dcb.On(func(c *managed.Collector[string], e dcb.Event[ordered]) { c.Add(e.Data.Order, "") })),
		Translate: func(_ context.Context, item managed.Item[string]) (bool, error) {
			if item.ID == late {
				s.keys.Add(item.Key.String())
			}
			if item.ID == late && now.Equal(noon) {
				return false, errors.New("no answer")
			}
			return true, nil
		},
		OnAnswer:    func(item managed.Item[string], _ bool) dcb.Command { return dcb.Raise(paid{item.ID}) },
		OnExhausted: managed.Silent[string],
		Backoff:     automation.Backoff(time.Hour, time.Hour),
	}
}

// await returns once the store holds so many events of each of the types.
func await(t *testing.T, store dcb.Store, count int, types ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for head := dcb.Position(-1); ; {
		var err error
		head, err = store.Wait(ctx, head)
		Must(t, err)
		if !slices.ContainsFunc(types, func(name string) bool { return len(read(t, store, dcb.Query{{Types: []string{name}}})) < count }) {
			return
		}
	}
}

func read(t *testing.T, store dcb.Store, query dcb.Query) (records []dcb.Record) {
	t.Helper()
	for record, err := range dcb.ReadAll(t.Context(), store, dcb.ReadRequest{Query: query}) {
		Must(t, err)
		records = append(records, record)
	}
	return records
}

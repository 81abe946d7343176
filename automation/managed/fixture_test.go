package managed_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

type (
	// asked collects a job, with a note as its value.
	asked struct{ Job, Note string }
	// sent is what an attempt's command raises. It resolves nothing.
	sent struct{ Job, Answer string }
	// done resolves a job.
	done struct{ Job string }
	// gaveUp is what the command of OnExhausted raises.
	gaveUp struct{ Job, Why string }
)

func (asked) EventType() string  { return "Asked" }
func (sent) EventType() string   { return "Sent" }
func (done) EventType() string   { return "Done" }
func (gaveUp) EventType() string { return "GaveUp" }

type (
	item        = managed.Item[string]
	jobs        = managed.Automation[string]
	translation = managed.Translation[string, string]
)

const (
	name      = "Jobs"
	backoff   = 10 * time.Second
	timeout   = time.Minute
	heartbeat = time.Hour
)

var (
	errDown = errors.New("down")

	collectAsked = dcb.NewFold(dcb.On(func(c *managed.Collector[string], e dcb.Event[asked]) { c.Add(e.Data.Job, e.Data.Note) }))
	resolveDone  = dcb.NewFold(dcb.On(func(r *managed.Resolver, e dcb.Event[done]) { r.Complete(e.Data.Job) }))
)

func giveUp(item item, lastError string) dcb.Command { return dcb.Raise(gaveUp{item.ID, lastError}) }

func failing(err error) dcb.Command {
	return dcb.CommandFunc(func(context.Context, *dcb.Decision) error { return err })
}

// processing returns an automation of three attempts, whose calls are noted.
func processing(calls *apptest.List[item], process func(item) (dcb.Command, error)) jobs {
	return jobs{
		Collect: collectAsked, Resolve: resolveDone, OnExhausted: giveUp,
		Process: func(_ context.Context, item item) (dcb.Command, error) {
			calls.Add(item)
			return process(item)
		},
		MaxAttempts: 3, Backoff: automation.Backoff(backoff, time.Hour), ResolveTimeout: timeout, HeartbeatInterval: heartbeat,
	}
}

func send(item item) (dcb.Command, error)   { return dcb.Raise(sent{Job: item.ID}), nil }
func finish(item item) (dcb.Command, error) { return dcb.Raise(done{item.ID}), nil }
func wait(item) (dcb.Command, error)        { return nil, nil }
func breakDown(item) (dcb.Command, error)   { return nil, errDown }

// translating returns a translation of three attempts, whose calls are noted.
func translating(calls *apptest.List[item], translate func(context.Context, item) (string, error)) translation {
	return translation{
		System: "Gateway", Collect: collectAsked, OnExhausted: giveUp,
		Translate: func(ctx context.Context, item item) (string, error) {
			calls.Add(item)
			return translate(ctx, item)
		},
		OnAnswer:    func(item item, answer string) dcb.Command { return dcb.Raise(sent{item.ID, answer}) },
		MaxAttempts: 3, Backoff: automation.Backoff(backoff, time.Hour), HandleTimeout: timeout, HeartbeatInterval: heartbeat,
	}
}

func answer(_ context.Context, item item) (string, error) { return "ref-" + item.ID, nil }
func refuse(context.Context, item) (string, error)        { return "", errDown }

func idsOf(calls *apptest.List[item]) []string {
	var ids []string
	for _, call := range calls.All() {
		ids = append(ids, call.ID)
	}
	return ids
}

// An instance is an app with one list.
type instance struct {
	*apptest.App
	t          *testing.T
	store      duly.Backend
	definition managed.Definition[string]
	list       *managed.List[string]
}

func inBubble(t *testing.T, test func(t *testing.T, store *apptest.Store)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, apptest.NewStore(t)) })
}

func start(t *testing.T, store duly.Backend, definition managed.Definition[string]) *instance {
	t.Helper()
	return startWith(t, store, duly.Config{}, definition)
}

func startWith(t *testing.T, store duly.Backend, config duly.Config, definition managed.Definition[string]) *instance {
	t.Helper()
	list := managed.New(name, definition)
	return &instance{App: apptest.Start(t, store, config, list), t: t, store: store, definition: definition, list: list}
}

func (i *instance) restart() {
	i.t.Helper()
	apptest.Must(i.t, i.Stop(i.t.Context()))
	*i = *start(i.t, i.store, i.definition)
}

func (i *instance) order(action ops.Action) {
	i.t.Helper()
	i.Tell(ops.Instruction{Action: action, Processor: name})
}

func (i *instance) retry(id string) {
	i.t.Helper()
	i.Tell(ops.Instruction{Action: ops.Retry, Processor: name, Item: id})
}

func (i *instance) row(id string) managed.Row[string] {
	i.t.Helper()
	row, found, err := i.list.Row(i.t.Context(), id)
	apptest.Must(i.t, err)
	if !found {
		i.t.Fatalf("there is no row %.40q", id)
	}
	return row
}

func allRows(t testing.TB, list *managed.List[string], status managed.Status, limit int) []managed.Row[string] {
	t.Helper()
	var rows []managed.Row[string]
	for request := (managed.RowsRequest{Status: status, Limit: limit}); ; {
		page, err := list.Rows(t.Context(), request)
		apptest.Must(t, err)
		if rows = append(rows, page.Rows...); page.Next == "" {
			return rows
		}
		request.Cursor = page.Next
	}
}

func summaries(rows []managed.Row[string]) []string {
	var lines []string
	for _, row := range rows {
		lines = append(lines, fmt.Sprintf("%s %s", row.ID, row))
	}
	return lines
}

// shows checks the list, and that a new instance gets the same rows from the log.
func (i *instance) shows(want ...string) {
	i.t.Helper()
	rows := allRows(i.t, i.list, "", 0)
	apptest.Same(i.t, "the rows", summaries(rows), want...)
	for _, row := range rows {
		sameRows(i.t, "asked for by id", []managed.Row[string]{i.row(row.ID)}, []managed.Row[string]{row})
	}
	other := startWith(i.t, i.store, duly.Config{HoldNoLeases: true}, i.definition)
	sameRows(i.t, "on a new instance", allRows(i.t, other.list, "", 2), rows)
	apptest.Must(i.t, other.Stop(i.t.Context()))
}

func sameRows(t testing.TB, when string, got, want []managed.Row[string]) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("the rows differ %s (-want +got):\n%s", when, diff)
	}
}

func headOf(t testing.TB, store dcb.Store) dcb.Position {
	t.Helper()
	head, err := store.Head(t.Context())
	apptest.Must(t, err)
	return head
}

func readAll(t testing.TB, store dcb.Store, query dcb.Query) []dcb.Record {
	t.Helper()
	var records []dcb.Record
	for record, err := range dcb.ReadAll(t.Context(), store, dcb.ReadRequest{Query: query}) {
		apptest.Must(t, err)
		records = append(records, record)
	}
	return records
}

// carries reports whether an append holds an event of the given type.
func carries(requests []dcb.AppendRequest, eventType string) bool {
	for _, request := range requests {
		for _, event := range request.Events {
			if event.Type == eventType {
				return true
			}
		}
	}
	return false
}

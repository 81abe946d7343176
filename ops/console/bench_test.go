package console_test

import (
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

var benchEvents = flag.Int("events", 1_000_000, "the events in the log of BenchmarkPages")

// fill stores flows of four events: a deposit, a transfer's request and its
// execution, and a fee. One transfer in ten waits for its date instead.
func fill(b *testing.B, store dcb.Store, count int) {
	nextYear := time.Now().AddDate(1, 0, 0).Format(time.RFC3339)
	var records []dcb.Record
	for i := range count {
		flow, on := i/4, "0001-01-01T00:00:00Z"
		eventType := []string{"Deposited", "TransferRequested", "TransferExecuted", "FeeCharged"}[i%4]
		if flow%10 == 0 {
			on, eventType = nextYear, []string{"Deposited", "TransferRequested", "FeeCharged", "FeeCharged"}[i%4]
		}
		records = append(records, record(eventType,
			fmt.Sprintf(`{"transfer":"t-%d","account":"a-%d","cents":%d,"on":%q}`, flow, flow%10_000, i, on),
			account.Tag(fmt.Sprint("a-", flow%10_000)), dcb.Tag(fmt.Sprint("branch:", flow%2)),
			dcb.Actor.Tag(fmt.Sprint("teller-", flow%20)), dcb.Channel.Tag("http"), dcb.CommandName.Tag("Transfer"),
			dcb.Instance.Tag("bank-1"), dcb.Correlation.Tag(fmt.Sprint("flow-", flow))))
		if len(records) == 5000 || i == count-1 {
			put(b, store, records...)
			records = nil
		}
	}
}

// troubledBank returns a bank that has caught up with a long log, and the status of its stalled policy.
func troubledBank(b *testing.B) (*bank, ops.Status) {
	backend, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "bank.db"))
	apptest.Must(b, err)
	b.Cleanup(func() { apptest.Must(b, backend.Close()) })
	fill(b, backend, *benchEvents)
	app := startBank(b, backend)
	for _, outcome := range []string{"completed", "abandoned"} {
		app.mailDown.Store(outcome == "abandoned")
		for i := range 60 {
			app.raise(transferExecuted{Transfer: fmt.Sprint(outcome, i), Account: "a-1"})
		}
		app.awaitReceipts(outcome, 60)
	}
	app.raise(accountFrozen{Account: unknownAccount + "1"})
	_, err = app.Items(b.Context(), ops.ItemsRequest{Processor: "ExecuteTransfer"}) // waits for its list
	apptest.Must(b, err)
	var statuses []ops.Status
	eventually(b, "the bank to settle", func() bool {
		statuses, err = app.Statuses(b.Context())
		return err == nil && statuses[1].StalledOn != "" &&
			!slices.ContainsFunc(statuses, func(s ops.Status) bool { return s.StalledOn == "" && s.Lag > 0 })
	})
	return app, statuses[1]
}

// BenchmarkPages times all the calls that a page makes before it shows something.
func BenchmarkPages(b *testing.B) {
	app, stalled := troubledBank(b)
	const events, items = "events?backward=true&limit=50", "items?limit=50&processor="
	everyPage := []string{
		"status", "items?processor=SendReceipt&status=abandoned&limit=21",
		fmt.Sprintf("events?id=%s&after=%d", stalled.StalledOn, stalled.Position),
	}
	for _, page := range []struct{ name, call string }{
		{"processors", "events?backward=true&limit=8&stream=system&type=duly.Instruction"},
		{"processor", events + "&stream=system&type=duly.Instruction&tag=x-processor:SendReceipt"},
		{"todo", items + "ExecuteTransfer"},
		{"todo far down", items + fmt.Sprint("ExecuteTransfer&cursor=", *benchEvents/50)},
		{"managed rows", items + "SendReceipt&status=completed"},
		{"events", events},
		{"events far back", events + "&upTo=100"},
		{"by type", events + "&type=FeeCharged"},
		{"by stream", events + "&stream=system"},
		{"by tag", events + "&tag=account:a-7"},
		{"by type and tags", events + "&type=Deposited&tag=account:a-7&tag=branch:1"},
		{"by unindexed tag", events + "&tag=x-actor:teller-3"},
		{"no such type", events + "&type=Nothing"},
		{"no such tag", events + "&tag=account:nobody"},
		{"tags that never meet", events + "&tag=branch:0&tag=branch:1"},
		{"no such unindexed tag", events + "&tag=x-actor:nobody"},
		{"no such id", events + "&id=01KJP8Q0A0M3V7T2X9RZ4B6C5D"},
		{"flows", "events?backward=true&limit=100"},
		{"flow", "flow?id=flow-1"},
	} {
		b.Run(page.name, func(b *testing.B) {
			c, worst := connect(b, app.App, asReader), time.Duration(0)
			for b.Loop() {
				start := time.Now()
				for _, call := range append(everyPage, page.call) {
					if response := c.get("api/v1/" + call); response.Code != http.StatusOK {
						b.Fatalf("%s: %s", call, response.Body)
					}
				}
				worst = max(worst, time.Since(start))
			}
			b.ReportMetric(worst.Seconds()*1000, "worst-ms")
		})
	}
	b.Run("not a page: every step of a fruitless scan", func(b *testing.B) {
		c := connect(b, app.App, asReader)
		for b.Loop() {
			query := dcb.Query{{Tags: []dcb.Tag{"x-actor:nobody"}}}
			c.allEvents(consoleapi.EventsRequest{ReadRequest: dcb.ReadRequest{Query: query, Backward: true}})
		}
	})
}

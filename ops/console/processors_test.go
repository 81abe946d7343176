package console_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

func TestAnInstructionIsStoredUnderTheAuthorizersName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app := workApp(t)
		c := connect(t, app.App, asAlice)
		want := ops.Instruction{Action: ops.Stop, Processor: "Work", By: "on-call", Reason: "maintenance"}
		apptest.Equal(t, "answer", answered[ops.Instruction](t, http.StatusOK, c.post(consoleapi.RouteInstructions, stopWork)), want)
		apptest.Same(t, "stored", apptest.Payloads[ops.Instruction](t, app), want)

		status := answered[consoleapi.Status](t, http.StatusOK, c.get(consoleapi.RouteStatus))
		apptest.Equal(t, "head", status.Head, 1)
		apptest.Same(t, "streams", status.Streams, dcb.DomainStream, dcb.SystemStream)
		apptest.Equal(t, "stoppage", *status.Processors[1].StoppedBy, ops.Stoppage{By: "on-call", Reason: "maintenance", At: status.Now})
	})
}

func TestABadInstructionSaysWhyAndStoresNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app := workApp(t)
		c := connect(t, app.App, asAlice)
		for _, test := range []struct {
			body    string
			code    consoleapi.Code
			mention string
		}{
			{``, consoleapi.Invalid, "empty"},
			{`{"action":`, consoleapi.Invalid, "cannot be read"},
			{stopWork + stopWork, consoleapi.Invalid, "more text"},
			{"{\"reason\":\"\xff\"}", consoleapi.Invalid, "UTF-8"},
			{`{"action":"restart","processor":"Work","by":"the boss"}`, consoleapi.Invalid, `"by"`},
			{`{"action":"stop","processor":"Work","reason":" "}`, consoleapi.Invalid, "say why"},
			{`{"action":"cancel","processor":"Work","item":"a"}`, consoleapi.Invalid, "say why"},
			{`{"action":"sweep","processor":"Work","matching":"down"}`, consoleapi.Invalid, "only retry-all"},
			{`{"action":"rebuild","processor":"Work"}`, consoleapi.Invalid, "sweep"},
			{`{"action":"restart","processor":"Rest"}`, consoleapi.UnknownProcessor, `"Work"`},
			{`{"action":"skip","processor":"Jobs","event":"E","reason":"r"}`, consoleapi.Rejected, "not stalled"},
		} {
			refused(t, c.post(consoleapi.RouteInstructions, test.body), test.code, test.mention)
		}
		apptest.Same(t, "stored", apptest.Payloads[ops.Instruction](t, app))
	})
}

func TestItemsArePagedByStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failing := apptest.Work(func(context.Context, *automation.Writer, apptest.Item) error { return errors.New("down") })
		app, due := apptest.Start(t, apptest.NewStore(t), duly.Config{}, failing), time.Now().Add(time.Hour)
		app.Raise(apptest.Added{Job: "a"}, apptest.Added{Job: "later", Due: due}, apptest.Added{Job: "b"})
		c := connect(t, app.App, asReader)
		list := func(request ops.ItemsRequest) ops.ItemsPage {
			request.Processor = "Work"
			return answered[ops.ItemsPage](t, http.StatusOK, c.get(consoleapi.RouteItems+"?"+consoleapi.ItemsValues(request).Encode()))
		}
		first := list(ops.ItemsRequest{Status: "due", Limit: 1})
		second := list(ops.ItemsRequest{Status: "due", Cursor: first.Next})
		apptest.Same(t, "due", []string{first.Items[0].ID, second.Items[0].ID, second.Next}, "a", "b", "")
		apptest.Equal(t, "due time", list(ops.ItemsRequest{Status: "deferred"}).Items[0].DueAt.Equal(due), true)

		refused(t, c.get(consoleapi.RouteItems), consoleapi.Invalid, `"processor" is required`)
		refused(t, c.get(consoleapi.RouteItems+"?processor=Nobody"), consoleapi.UnknownProcessor, "Nobody")
		refused(t, c.get(consoleapi.RouteItems+"?processor=Work&limit=1001"), consoleapi.Invalid, "1000")
	})
}

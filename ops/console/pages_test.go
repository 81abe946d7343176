package console_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

func TestPages(t *testing.T) {
	t.Parallel()
	browser := startBrowser(t)
	for name, test := range map[string]func(context.Context, *testing.T){
		"a stalled policy is found and freed":      skipAStalledEvent,
		"a handler that hangs is noticed":          noticeAHang,
		"markup is shown as text":                  markupStaysText,
		"payloads are shown exactly":               payloadsAreExact,
		"any payload survives the page's reader":   payloadsSurvive,
		"updates leave the operator's work alone":  updatesLeaveWorkAlone,
		"an abandoned item is retried":             retryAnAbandonedItem,
		"abandoned items are retried in bulk":      retryInBulk,
		"an item is cancelled, and that is undone": cancelAnItem,
		"calls and what holds them back are shown": showCalls,
		"every instruction can be given":           giveEveryInstruction,
		"events are filtered and paged":            browseEvents,
		"a reader cannot operate":                  readOnly,
		"a browser signs in with the token":        signIn,
		"a lost member is removed":                 removeAMember,
	} {
		t.Run(name, func(t *testing.T) { test(browser, t) })
	}
}

func skipAStalledEvent(browser context.Context, t *testing.T) {
	b := startBank(t, apptest.NewStore(t))
	p := openTab(browser, t, b.App, asAlice)
	p.visit("")
	p.see("h1", "All 5 processors are running")

	poison := b.raise(accountFrozen{Account: unknownAccount + "1", Reason: "fraud"})
	b.raise(accountFrozen{Account: "behind"})
	p.see("h1", "1 of 5 processors needs attention")
	p.see(".incident .failure", "account legacy-1 has no card register")
	p.see(".incident .event", "fraud")
	p.press(".incident button", "Skip event")
	p.see("dialog", string(poison.ID))
	p.write("blocked by phone\r")

	p.see("h1", "All 5 processors are running")
	p.see("tr", "blocked by phone")
	eventually(t, "the event behind", func() bool { return len(apptest.Payloads[cardsBlocked](t, b)) > 0 })
	apptest.Same(t, "reactions", apptest.Payloads[cardsBlocked](t, b), cardsBlocked{Account: "behind"})
	apptest.Same(t, "instructions", apptest.Payloads[ops.Instruction](t, b),
		ops.Instruction{Action: ops.Skip, Processor: "BlockCardsOfAccount", By: "on-call", Reason: "blocked by phone", Event: poison.ID})
}

func noticeAHang(browser context.Context, t *testing.T) {
	store, late := apptest.NewStore(t), record(apptest.Added{}.EventType(), `{"Job":"a"}`)
	late.Time = time.Now().Add(-10 * time.Minute)
	put(t, store, late)
	app := apptest.Build(t, store, duly.Config{}, apptest.Work(func(context.Context, *automation.Writer, apptest.Item) error {
		<-t.Context().Done()
		return nil
	}))
	apptest.Must(t, app.Start(t.Context()))
	p := openTab(browser, t, app.App, asReader)
	p.visit("")
	p.see(".incident", "its work is late")
}

func markupStaysText(browser context.Context, t *testing.T) {
	const markup = `</pre><b id=injected>&amp;<img src=x onerror=alert(1)>`
	b := startBank(t, apptest.NewStore(t))
	b.raise(accountFrozen{Account: unknownAccount + markup, Reason: markup}, dcb.WithCorrelationID(markup))
	b.raise(transferRequested{Transfer: markup, Account: markup, On: time.Now().Add(time.Hour)})
	apptest.Must(t, b.Instruct(t.Context(), ops.Instruction{Action: ops.Stop, Processor: "Balances", By: markup, Reason: markup}))
	p := openTab(browser, t, b.App, asAlice)
	shown := func(selectors ...string) {
		t.Helper()
		for _, selector := range selectors {
			p.see(selector, markup)
		}
		p.await(`!document.querySelector('#injected, main img')`)
	}

	p.visit("")
	p.press(".incident summary", "AccountFrozen")
	shown(".bad .failure", ".warn .failure", ".warn .summary", ".payload", "a.tag", "td.prose")
	p.press("a.id", markup)
	p.see(".holdup", "BlockCardsOfAccount")
	shown(".tree .preview", ".tree .tag")
	p.press("summary", "AccountFrozen")
	p.press("a.tag", markup)
	shown(".chip", ".event .tag")
	p.visit("todo?processor=ExecuteTransfer")
	shown("td.lead", "td .preview")
	p.visit("processor?name=" + strings.ReplaceAll(markup, "&", "%26"))
	shown("h1")
}

func updatesLeaveWorkAlone(browser context.Context, t *testing.T) {
	b := startBank(t, apptest.NewStore(t))
	apptest.Must(t, b.Instruct(t.Context(), ops.Instruction{
		Action: ops.Stop, Processor: "ExecuteTransfer", By: "auditor", Reason: "gateway upgrade",
	}))
	p := openTab(browser, t, b.App, asAlice)
	p.visit("")
	p.see("h1", "1 of 5")
	p.await(`(window.focused = [...document.querySelectorAll('tr a.name')].find((a) => a.text === 'BlockCardsOfAccount'), ` +
		`focused.focus(), true)`)
	p.await(`(getSelection().selectAllChildren(document.querySelector('.failure')), true)`)

	// This puts a card above the selection, and moves the focused row to the top.
	b.raise(accountFrozen{Account: unknownAccount + "1"})
	p.see("tbody tr:first-child", "BlockCardsOfAccount")
	p.await(`document.activeElement === focused && String(getSelection()) === 'gateway upgrade'`)

	p.press(".incident summary", "AccountFrozen")
	p.press(".incident button", "Restart")
	p.write("upgrade is ")
	apptest.Must(t, b.Instruct(t.Context(), ops.Instruction{Action: ops.Stop, Processor: "Balances", By: "auditor", Reason: "meanwhile"}))
	p.see(".incident", "meanwhile")
	p.write("done\r")
	p.see("tr", "upgrade is done")
	p.see(".payload", "legacy-1")
}

func retryAnAbandonedItem(browser context.Context, t *testing.T) {
	b := startBank(t, apptest.NewStore(t))
	b.mailDown.Store(true)
	b.raise(transferRequested{Transfer: "t-1", Account: "a", Cents: 9007199254740993})
	p := openTab(browser, t, b.App, asAlice)
	p.visit("")
	p.see(".incident", "Gave up on 1 item")
	p.press(".incident a", "See items")
	p.see("tr", "attempt 3 of 3")
	p.see("tr .error", "smtp: 451")
	p.see("tr .preview", "9007199254740993")

	b.mailDown.Store(false)
	p.press("tr button", "Retry")
	p.write("\r")
	p.see(".empty", "No item is abandoned")
	p.press(".tabs a", "Completed")
	p.see("tr", "t-1")
	p.press("tr a", "Flow")
	p.see(".tree ol ol", "TransferExecuted")
}

func retryInBulk(browser context.Context, t *testing.T) {
	b := startBank(t, apptest.NewStore(t))
	b.mailDown.Store(true)
	b.raise(transferRequested{Transfer: "t-1", Account: "a"})
	b.raise(transferRequested{Transfer: "t-2", Account: "a"})
	b.awaitReceipts("abandoned", 2)
	b.mailDown.Store(false)
	p := openTab(browser, t, b.App, asAlice)
	p.visit("todo?processor=SendReceipt")
	p.press("main button", "Retry all")
	p.write("mail is back\tsmtp: 451\r")
	b.awaitReceipts("completed", 2)
	apptest.Same(t, "instructions", apptest.Payloads[ops.Instruction](t, b),
		ops.Instruction{Action: ops.RetryAll, Processor: "SendReceipt", By: "on-call", Reason: "mail is back", Matching: "smtp: 451"})
	p.visit("processor?name=SendReceipt")
	p.see("tr", "matching smtp: 451")
}

func cancelAnItem(browser context.Context, t *testing.T) {
	store := apptest.NewStore(t)
	app := apptest.Build(t, store, duly.Config{}, managed.New("Call", managed.Translation[int, bool]{
		System: "phone", OnExhausted: managed.Silent[int], Backfill: true,
		Collect: dcb.NewFold(dcb.On(func(c *managed.Collector[int], e dcb.Event[apptest.Added]) { c.Add(e.Data.Job, 0) })),
		Translate: func(_ context.Context, item managed.Item[int]) (bool, error) {
			return false, managed.NotBefore(item.Now.Add(150 * time.Minute))
		},
	}))
	apptest.Must(t, app.Start(t.Context()))
	apptest.Put(t, store, apptest.Added{Job: "a"})
	p := openTab(browser, t, app.App, asAlice)
	p.visit("todo?processor=Call&status=pending")
	p.see("tr", "due in 2 h")
	p.press("tr button", "Cancel item")
	p.write("withdrawn\r")
	p.see(".empty", "No item is pending")
	p.press(".tabs a", "Cancelled")
	p.press("tr button", "Retry")
	p.write("\r")
	p.see(".empty", "No item is cancelled")
	apptest.Same(t, "instructions", apptest.Payloads[ops.Instruction](t, app),
		ops.Instruction{Action: ops.Cancel, Processor: "Call", By: "on-call", Reason: "withdrawn", Item: "a"},
		ops.Instruction{Action: ops.Retry, Processor: "Call", By: "on-call", Item: "a"})
}

func showCalls(browser context.Context, t *testing.T) {
	hanging, beginHanging := context.WithCancel(t.Context())
	defer beginHanging()
	work := apptest.Work(func(_ context.Context, _ *automation.Writer, item apptest.Item) error {
		if item.ID == "hangs" {
			beginHanging()
			<-t.Context().Done()
		}
		<-hanging.Done() // an earlier pause would keep that call from beginning
		return automation.RetryAfter(time.Hour, errors.New("busy"))
	})
	work.Workers, work.HandleTimeout = 2, 100*time.Millisecond
	store := apptest.NewStore(t)
	apptest.Put(t, store, apptest.Added{Job: "hangs"}, apptest.Added{Job: "waits"})
	app := apptest.Build(t, store, duly.Config{}, work)
	apptest.Must(t, app.Start(t.Context()))
	p := openTab(browser, t, app.App, asAlice)
	p.visit("processor?name=Work")
	p.see(".incident", "1 overdue call")
	p.see(".facts div", "on hangs")
	p.see(".facts div", "the other system, next call in 59 min")
}

func giveEveryInstruction(browser context.Context, t *testing.T) {
	b := startBank(t, apptest.NewStore(t))
	p := openTab(browser, t, b.App, asAlice)
	var want []ops.Instruction
	for _, step := range []struct {
		button    string
		action    ops.Action
		processor string
	}{
		{"Rebuild", ops.Rebuild, "Balances"}, {"Sweep", ops.Sweep, "ExecuteTransfer"}, {"Stop", ops.Stop, "ExecuteTransfer"},
		{"Restart", ops.Restart, "ExecuteTransfer"}, {"Hand over", ops.HandOver, "ExecuteTransfer"},
	} {
		p.visit("processor?name=" + step.processor)
		p.press("main button", step.button)
		p.write("why " + step.button + "\r")
		p.see("tr", "why "+step.button)
		want = append(want, ops.Instruction{Action: step.action, Processor: step.processor, By: "on-call", Reason: "why " + step.button})
	}
	apptest.Same(t, "instructions", apptest.Payloads[ops.Instruction](t, b), want...)

	p.press("main button", "Stop")
	p.write(" \r")
	p.see("dialog .problem", "say why")
}

func browseEvents(browser context.Context, t *testing.T) {
	store := apptest.NewStore(t)
	for i := range 60 {
		put(t, store, record("Deposited", fmt.Sprintf(`{"n":%d}`, i), account.Tag(fmt.Sprint(i%2))))
	}
	mail := record("MailSent", "{}", account.Tag("1"))
	mail.Stream = "mail"
	put(t, store, mail)
	p := openTab(browser, t, apptest.Build(t, store, duly.Config{Streams: []string{"mail"}}).App, asReader)
	rows := func(count int) {
		t.Helper()
		p.await(fmt.Sprint(`document.querySelectorAll('.event').length === `, count))
	}
	p.visit("events")
	rows(50)
	p.press("a", "Older")
	rows(11)

	run(p, chromedp.SendKeys("input[name=tag]", "account:1\r"))
	rows(31)
	run(p, chromedp.SendKeys("input[name=type]", "Deposited\r"))
	rows(30)
	p.press(".chip", "Deposited")
	rows(31)
	run(p, chromedp.Focus("select"))
	p.write("m")
	rows(1)

	put(t, store, slices.Repeat([]dcb.Record{mail}, 2)...)
	p.press("button", "2 new events")
	rows(3)
	p.visit("events?tag=account:")
	p.see(".problem", "empty entity id")
}

func readOnly(browser context.Context, t *testing.T) {
	p := openTab(browser, t, startBank(t, apptest.NewStore(t)).App, asReader)
	p.visit("processor?name=ExecuteTransfer")
	p.see(".session", "auditor, read only")
	p.see("button:disabled", "Stop")
	p.await(`!document.querySelector('main button:enabled')`)

	p.server.Close()
	p.see("#alerts", "This page is out of date")
}

func signIn(browser context.Context, t *testing.T) {
	b := startBank(t, apptest.NewStore(t))
	p := openTab(browser, t, b.App, behindToken(t))
	// Chromium answers the challenge with these, in place of the prompt that a test cannot reach.
	run(p, chromedp.Navigate(strings.Replace(p.server.URL, "//", "//night-shift:"+secret+"@", 1)+"/ops/#/processor?name=Balances"))
	p.press("button", "Rebuild")
	p.write("\r")
	p.see("tr", "night-shift")
}

func removeAMember(browser context.Context, t *testing.T) {
	nodes := threeNodes(t)
	p := openTab(browser, t, apptest.Build(t, nodes[0], duly.Config{}).App, asAlice)
	p.visit("cluster")
	p.see("h1", "Every member is reachable")
	apptest.Must(t, nodes[2].Close())
	p.see("tr[data-key=bank-3]", "unreachable")
	p.see("main", "Writes stop if one more voter is lost")
	p.press("tr[data-key=bank-3] button", "Remove")
	p.write("disk died\r")
	const again = `document.querySelector('dialog[open] .grave')?.click()` // an election may get in its way
	p.await(`(` + again + `, document.querySelectorAll('tbody tr').length === 2)`)

	apptest.Must(t, nodes[1].Close())
	p.see("#alerts", "cannot take writes")
	p.see("h1", "no leader")
}

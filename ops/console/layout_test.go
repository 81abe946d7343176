package console_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

var screenshots = flag.String("screenshots", "", "a folder to save a picture of each page in")

// badNight returns a bank with a stalled policy, a stopped automation and
// abandoned receipts, and the flow of one of those.
func badNight(t *testing.T, backend duly.Backend) (*bank, string) {
	b, sent := startBank(t, backend), 0
	request := func(ago time.Duration, on time.Time) dcb.Record {
		b.behind.Store(int64(ago))
		sent++
		return b.raise(transferRequested{
			Transfer: fmt.Sprint("tr-", 5200+sent), Account: fmt.Sprint("acc-", 1040+sent*7%23),
			Cents: int64(1250 * (sent%9 + 1)), On: on,
		})
	}
	for i := range 12 {
		request(time.Duration(100-i)*time.Minute, time.Time{})
	}
	b.raise(accountFrozen{Account: "acc-1047", Reason: "card reported stolen"})
	b.awaitReceipts("completed", 12)

	b.mailDown.Store(true)
	flow := dcb.Correlation.ID(request(52*time.Minute, time.Time{}))
	b.awaitReceipts("abandoned", 1)
	b.behind.Store(int64(38 * time.Minute))
	apptest.Must(t, b.Instruct(t.Context(), ops.Instruction{
		Action: ops.Stop, Processor: "ExecuteTransfer", By: "on-call", Reason: "gateway maintenance until 04:00 UTC",
	}))
	for i := range 5 {
		request(time.Duration(36-4*i)*time.Minute, time.Time{})
	}
	b.behind.Store(int64(14 * time.Minute))
	b.raise(accountFrozen{Account: unknownAccount + "0417", Reason: "suspected fraud"})
	b.raise(accountFrozen{Account: "acc-1052", Reason: "court order"})
	request(0, time.Now().Add(9*time.Hour).Truncate(time.Hour).UTC())
	eventually(t, "the policy's next try", func() bool {
		statuses, err := b.Statuses(t.Context())
		return err == nil && statuses[1].ConsecutiveFailedBatches > 1
	})
	return b, flow
}

func TestNoPageIsWiderThanItsScreen(t *testing.T) {
	t.Parallel()
	browser, nodes := startBrowser(t), threeNodes(t)
	b, flow := badNight(t, nodes[0])
	p := openTab(browser, t, b.App, asAlice)
	for _, page := range []struct{ name, address, last, press string }{
		{"processors", "", "td.prose", ""},
		{"skip", "", "dialog[open]", "Skip event"},
		{"processor", "processor?name=BlockCardsOfAccount", ".incident .event", ""},
		{"todo", "todo?processor=ExecuteTransfer", "td", ""},
		{"rows", "todo?processor=SendReceipt", "td", ""},
		{"events", "events", ".payload", "AccountFrozen"},
		{"flows", "flow", "td", ""},
		{"flow", "flow?id=" + flow, ".tree", ""},
		{"cluster", "cluster", "td", ""},
	} {
		p.visit(page.address)
		if page.press != "" {
			p.press("button, summary", page.press)
		}
		p.see(page.last, "")
		for _, screen := range []struct {
			name, scheme  string
			width, height int64
		}{{"wide", "light", 1280, 800}, {"dark", "dark", 820, 800}, {"narrow", "light", 360, 740}} {
			run(p, chromedp.EmulateViewport(screen.width, screen.height))
			p.await(`[document.documentElement, ...document.querySelectorAll('.panel')].every((e) => e.scrollWidth <= e.clientWidth)`)
			if *screenshots != "" {
				p.photograph(filepath.Join(*screenshots, page.name+"-"+screen.name+".png"), screen.scheme)
			}
		}
	}
}

func (p tab) photograph(file, colourScheme string) {
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: colourScheme}},
	})
	apptest.Must(p.t, err)
	apptest.Must(p.t, os.WriteFile(file, run(p, chromedp.FullScreenshot(100)), 0o600))
}

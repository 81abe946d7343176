package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops/console"
)

func findChromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("DULY_REQUIRE_ALL") == "1" {
		t.Fatal("DULY_REQUIRE_ALL is set, and no chromium is on PATH")
	}
	t.Skip("no chromium is on PATH: install it to test the console's pages")
	return ""
}

// startBrowser returns the context from which tabs are opened.
func startBrowser(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(release)
	browser, quit := chromedp.NewContext(allocator)
	t.Cleanup(quit)
	apptest.Must(t, chromedp.Do(browser))
	return browser
}

// A tab shows the console of one app. A script error, or a breach of the
// content security policy, fails its test.
type tab struct {
	t      *testing.T
	ctx    context.Context
	server *httptest.Server
}

func openTab(browser context.Context, t *testing.T, app *duly.App, authorize console.Authorizer) tab {
	mux := http.NewServeMux()
	mux.Handle("/ops/", connect(t, app, authorize).handler)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	ctx, closeTab := chromedp.NewContext(browser)
	apptest.Must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)))
	messages, drained := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(drained)
		for message, err := range messages {
			isError := message.Type == chromedp.ConsoleException || message.Type == chromedp.ConsoleError
			if err == nil && isError && !strings.HasPrefix(message.Text, "Failed to load resource") {
				t.Errorf("the browser reports: %s", message.Text)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); <-drained })
	return tab{t: t, ctx: ctx, server: server}
}

func run[T any](p tab, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	apptest.Must(p.t, err)
	return value
}

func (p tab) visit(page string) {
	p.t.Helper()
	run(p, chromedp.Navigate("about:blank"))
	run(p, chromedp.Navigate(p.server.URL+"/ops#/"+page))
}

// await waits until a JavaScript expression holds. Its %s stand for the texts, quoted.
func (p tab) await(expression string, texts ...string) {
	p.t.Helper()
	quoted := make([]any, len(texts))
	for i, text := range texts {
		quoted[i], _ = json.Marshal(text)
	}
	expression, held := fmt.Sprintf("Boolean("+expression+")", quoted...), false
	defer func() {
		if !held {
			p.t.Logf("the page shows:\n%s", run(p, chromedp.Evaluate[string]("document.body.innerText")))
		}
	}()
	eventually(p.t, expression, func() bool { held = run(p, chromedp.Evaluate[bool](expression)); return held })
}

const findByText = `[...document.querySelectorAll(%s)].find((e) => e.checkVisibility() && e.innerText.includes(%s))`

func (p tab) see(selector, text string) {
	p.t.Helper()
	p.await(findByText, selector, text)
}

// press activates a control as someone without a mouse would.
func (p tab) press(selector, text string) {
	p.t.Helper()
	p.await("((e) => (e?.focus(), e === document.activeElement))("+findByText+")", selector, text)
	p.write("\r")
}

func (p tab) write(keys string) {
	p.t.Helper()
	run(p, chromedp.KeyEvent(keys))
}

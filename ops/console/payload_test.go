package console_test

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
)

func payloadsAreExact(browser context.Context, t *testing.T) {
	store := apptest.NewStore(t)
	put(t, store,
		record("Exact", `{"cents":9007199254740993,"2":1.10,"1":[-0,1e400,{},[]],"data":{"value":"}\"\\u003c\u003c名"},"cents":null}`),
		record("Bare", `18446744073709551615`),
		record("Large", `["`+strings.Repeat(`\"a`, 300_000)+`"]`))
	p := openTab(browser, t, apptest.Build(t, store, duly.Config{}).App, asReader)
	p.visit("events")
	p.see(".preview", "cents: 9007199254740993")
	p.see(".preview", "18446744073709551615")
	p.press("summary", "Exact")
	p.await(`document.querySelector('.payload')?.textContent === %s`, `{
  "cents": 9007199254740993,
  "2": 1.10,
  "1": [
    -0,
    1e400,
    {},
    []
  ],
  "data": {
    "value": "}\"\\u003c<名"
  },
  "cents": null
}`)
}

// awkwardJSON is made of what could mislead a tokenizer.
func awkwardJSON(random *rand.Rand, depth int) string {
	texts := []string{`"data"`, `"value"`, `""`, `"\\"`, `"\\\""`, `"}],:{["`, `"\n\u0000\ud800"`, "\"\u2028\u00a0😀\""}
	scalars := append([]string{"0", "-1.50E+3", "123456789012345678901234567890", "true", "null"}, texts...)
	kind := random.IntN(3)
	if depth == 0 || kind == 0 {
		return scalars[random.IntN(len(scalars))]
	}
	members := make([]string, random.IntN(4))
	for i := range members {
		if members[i] = awkwardJSON(random, depth-1); kind == 1 {
			members[i] = texts[random.IntN(len(texts))] + ":" + members[i]
		}
	}
	if kind == 1 {
		return "{" + strings.Join(members, ",") + "}"
	}
	return "[" + strings.Join(members, ",") + "]"
}

func payloadsSurvive(browser context.Context, t *testing.T) {
	store, random := apptest.NewStore(t), rand.New(rand.NewPCG(3, 4))
	var records []dcb.Record
	var want []string
	for i := range 1000 {
		want = append(want, awkwardJSON(random, 5))
		records = append(records, record("data", want[i], "value"))
	}
	put(t, store, records...)
	p := openTab(browser, t, apptest.Build(t, store, duly.Config{}).App, asReader)
	p.visit("")
	shown := run(p, chromedp.Evaluate[[]string](`(async () => {
		const [{ get }, { payload }] = await Promise.all([import('./assets/api.js'), import('./assets/payload.js')]);
		const { events } = await get('events', { limit: 1000 });
		return events.map((event) => payload(event.data).textContent.replace(/[ \n]/g, ''));
	})()`, chromedp.EvalAwaitPromise))
	apptest.Same(t, "payloads without their layout", shown, want...)
}

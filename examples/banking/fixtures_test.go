package main_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A request is one line of a request file.
type request struct {
	Key, Account, Transfer, To string
	Cents                      int64
	line                       string
}

func parse(t testing.TB, file string) (requests []request) {
	t.Helper()
	for line := range strings.Lines(file) {
		r := request{line: line}
		must(t, json.Unmarshal([]byte(line), &r))
		requests = append(requests, r)
	}
	return requests
}

// customer returns five requests: an account with 100 cents and a card sends 30, and is frozen.
func customer(name string) string {
	return strings.ReplaceAll(`{"key":"open-NAME","command":"OpenAccount","account":"NAME"}
{"key":"deposit-NAME","command":"Deposit","account":"NAME","cents":100}
{"key":"card-NAME","command":"IssueCard","account":"NAME","card":"NAME"}
{"key":"send-NAME","command":"RequestTransfer","account":"NAME","transfer":"NAME","to":"to-NAME","cents":30}
{"key":"freeze-NAME","command":"FreezeAccount","account":"NAME","reason":"test"}
`, "NAME", name)
}

// A workload is a request file and the figures that it must end with.
type workload struct {
	path     string
	requests []request
	want     map[string]int64
}

// customers is a workload in which each also deposits before the account is open:
// a rejection that would not be one if it were decided again later.
func customers(t testing.TB, count int64) workload {
	var file strings.Builder
	for i := range count {
		fmt.Fprintf(&file, `{"key":"early-%d","command":"Deposit","account":"%[1]d","cents":1}`+"\n%s", i, customer(fmt.Sprint(i)))
	}
	return workload{path: write(t, file.String()), requests: parse(t, file.String()), want: map[string]int64{
		"accounts": count, "accountsFrozen": count, "cards": count, "cardsBlocked": count, "rejected": count,
		"transfersPending": 0, "transfersExecuted": count, "transfersAbandoned": 0, "centsTransferred": 30 * count, "centsHeld": 70 * count,
	}}
}

// berka is the orders of a Czech bank, prepared by Petr Berka and Marta Sochorova
// for the PKDD'99 Discovery Challenge. They are not part of the repository.
func berka(t *testing.T) workload {
	const folder = "../../../shared/data/berka/"
	w := workload{path: folder + "requests.jsonl"}
	file, err := os.ReadFile(w.path)
	if (os.IsNotExist(err) || testing.Short()) && os.Getenv("DULY_REQUIRE_ALL") != "1" {
		t.Skip("this takes a while, and needs ../shared/data/berka beside the repository")
	}
	must(t, err)
	expected, err := os.ReadFile(folder + "expected.json")
	must(t, err)
	must(t, json.Unmarshal(expected, &w.want))
	w.requests = parse(t, string(file))
	return w
}

func onBothWorkloads(t *testing.T, test func(*testing.T, workload)) {
	t.Parallel() // they mostly wait for the disk
	t.Run("small", func(t *testing.T) { test(t, customers(t, 60)) })
	t.Run("Berka", func(t *testing.T) { test(t, berka(t)) })
}

func checkFigures(t testing.TB, summary string, want map[string]int64) {
	t.Helper()
	var got map[string]int64
	must(t, json.Unmarshal([]byte(summary), &got))
	if diff := cmp.Diff(want, got); diff != "" || strings.Count(summary, "\n") != 1 {
		t.Errorf("the summary %q differs (-want +got):\n%s", summary, diff)
	}
}

func write(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "requests.jsonl")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

type payment struct {
	To    string
	Cents int64
}

// A recordingGateway pays once for each key. It outlives the processes that call it.
type recordingGateway struct {
	url  string
	mu   sync.Mutex
	paid map[string]payment
}

// newGateway calls afterPaying, if set, before each answer, with the payments so far.
func newGateway(t testing.TB, afterPaying func(r *http.Request, payments int)) *recordingGateway {
	g := &recordingGateway{paid: map[string]payment{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var p payment
		if body, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(body, &p) != nil {
			panic(http.ErrAbortHandler) // the caller was killed in mid-sentence
		}
		key := r.Header.Get("Idempotency-Key")
		g.mu.Lock()
		if first, known := g.paid[key]; known && first != p {
			t.Errorf("key %s came for %v and for %v", key, first, p)
		}
		g.paid[key] = p
		payments := len(g.paid)
		g.mu.Unlock()
		if afterPaying != nil {
			afterPaying(r, payments)
		}
		fmt.Fprintf(w, `{"reference":%q}`, key)
	}))
	t.Cleanup(server.Close)
	g.url = server.URL
	return g
}

// checkPaidOnce fails unless each transfer came under exactly one key, as it was requested.
func (g *recordingGateway) checkPaidOnce(t testing.TB, w workload) {
	t.Helper()
	unpaid := map[string]payment{}
	for _, r := range w.requests {
		unpaid[r.Transfer] = payment{r.To, r.Cents}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	var cents int64
	for key, p := range g.paid {
		transfer, _, _ := strings.Cut(strings.TrimPrefix(key, "transfer:"), "@")
		if unpaid[transfer] != p {
			t.Fatalf("key %s paid %v, which was not requested or was paid already", key, p)
		}
		delete(unpaid, transfer)
		cents += p.Cents
	}
	if int64(len(g.paid)) != w.want["transfersExecuted"] || cents != w.want["centsTransferred"] {
		t.Errorf("the gateway paid %d cents under %d keys, want %v", cents, len(g.paid), w.want)
	}
}

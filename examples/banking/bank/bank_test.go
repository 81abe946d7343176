package bank

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/examples/banking/accounts"
	"github.com/duly-go/duly/examples/banking/cards"
	"github.com/duly-go/duly/examples/banking/domain"
	"github.com/duly-go/duly/examples/banking/gateway"
	"github.com/duly-go/duly/examples/banking/request"
	"github.com/duly-go/duly/examples/banking/transfers"
	"github.com/duly-go/duly/readmodel"
	"github.com/duly-go/duly/testing/dulytest"
)

// A watchedGateway tells the harness the key of every call.
type watchedGateway struct{ gateway.Simulator }

func (g *watchedGateway) Execute(ctx context.Context, to string, cents int64, key string) (string, error) {
	dulytest.OutsideCall(ctx, "pay", key)
	return g.Simulator.Execute(ctx, to, cents, key)
}

func TestNothingIsLostOrRepeatedWhereverTheProcessDies(t *testing.T) {
	dulytest.CheckCrashes(t, func(t testing.TB) {
		simulator := &watchedGateway{}
		b, config := wire(Config{Gateway: simulator})
		dulytest.App(t, config).
			Given(domain.AccountOpened{Account: "a1"}, domain.MoneyDeposited{Account: "a1", Cents: 100}).
			When(cards.IssueCard{Account: "a1", Card: "c1"}).
			When(transfers.RequestTransfer{Account: "a1", Transfer: "paid", To: "BE12", Cents: 10}).
			When(transfers.RequestTransfer{Account: "a1", Transfer: "refused", To: gateway.Rejected, Cents: 20}).
			When(transfers.RequestTransfer{Account: "a1", Transfer: "declined", To: gateway.AlwaysDeclined, Cents: 30}).
			When(accounts.FreezeAccount{Account: "a1", Reason: "fraud"}).
			WhenTimePasses(time.Minute)
		summary, _ := b.Summary.State()
		checkJSON(t, summary, `{"accounts":1,"accountsFrozen":1,"cards":1,"cardsBlocked":1,"transfersPending":0,`+
			`"transfersExecuted":1,"transfersAbandoned":2,"centsTransferred":10,"centsHeld":90}`)
		if simulator.Payments() != 1 {
			t.Errorf("the gateway paid %d times", simulator.Payments())
		}
	})
}

func TestTotalsOutgrowABalance(t *testing.T) {
	full := domain.MoneyDeposited{Account: "a1", Cents: math.MaxInt64}
	sent := domain.TransferRequested{Account: "a1", Transfer: "t1", Cents: math.MaxInt64}
	paid := domain.TransferExecuted{Account: "a1", Transfer: "t1", Cents: math.MaxInt64}
	summary := dulytest.ReadModel(t, readmodel.NewPublishing("Summary", summaryFold)).
		Given(full, full, full, full, full, sent, paid, sent, paid).WhenRestarted().State()
	checkJSON(t, []Total{summary.CentsHeld, summary.CentsTransferred}, "[27670116110564327421,18446744073709551614]")
}

func TestAReplayedFileKeepsItsFirstAnswers(t *testing.T) {
	b := start(t, &gateway.Simulator{})
	// Requests 1, 3 and 7 would be answered differently after the lines behind them.
	const file = `{"key":"1","command":"Deposit","account":"a1","cents":5}
		{"key":"2","command":"OpenAccount","account":"a1"}
		{"key":"3","command":"RequestTransfer","account":"a1","transfer":"t1","to":"BE12","cents":5}
		{"key":"4","command":"Deposit","account":"a1","cents":7}
		{"key":"5","command":"OpenAccount","account":"a2"}
		{"key":"6","command":"FreezeAccount","account":"a2","reason":"once"}
		{"key":"7","command":"FreezeAccount","account":"a2","reason":"twice"}
		{"key":"8","command":"CloseAccount","account":"a2"}`
	for range 2 {
		checkJSON(t, submitAll(t, b, file), `["1","3"]`)
		summary, err := b.Settle(t.Context())
		must(t, err)
		checkJSON(t, []Total{summary.CentsHeld, summary.CentsTransferred}, "[7,0]")
	}
}

func TestTheLongestIDsFitTheStore(t *testing.T) {
	b := start(t, &gateway.Simulator{})
	longest := strings.NewReplacer("ID", strings.Repeat("é", 128), "KEY", strings.Repeat("/", 255))
	submitAll(t, b, longest.Replace(`{"key":"KEY1","command":"OpenAccount","account":"ID"}
		{"key":"KEY2","command":"Deposit","account":"ID","cents":5}
		{"key":"KEY3","command":"RequestTransfer","account":"ID","transfer":"ID","to":"SIM-DECLINED-ONCE","cents":5}`))
	summary, err := b.Settle(t.Context())
	must(t, err)
	checkJSON(t, summary.CentsTransferred, "5")
}

// start runs a bank in the background, on a file of its own.
func start(t *testing.T, gateway transfers.Gateway) *Bank {
	t.Helper()
	backend, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "bank.db"))
	must(t, err)
	b, err := Build(backend, Config{
		Gateway: gateway, RetryDelay: time.Millisecond, App: duly.Config{Logger: slog.New(slog.DiscardHandler)},
	})
	must(t, err)
	must(t, b.Start(t.Context()))
	t.Cleanup(func() { must(t, errors.Join(b.Stop(context.Background()), backend.Close())) })
	return b
}

func submitAll(t *testing.T, b *Bank, file string) (rejectedKeys []string) {
	t.Helper()
	lines, err := request.ReadLines(strings.NewReader(file))
	must(t, err)
	for _, line := range lines {
		if err := b.SubmitFinal(t.Context(), line.Request, "test"); errors.Is(err, dcb.ErrRejected) {
			rejectedKeys = append(rejectedKeys, line.Key)
		} else {
			must(t, err)
		}
	}
	return rejectedKeys
}

func checkJSON[T any](t testing.TB, value T, want string) {
	t.Helper()
	if got, err := json.Marshal(value); err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

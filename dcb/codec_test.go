package dcb_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/duly-go/duly/dcb"
)

// MoneyReceived is Deposited as a later build knows it: renamed, and at version 3.
type MoneyReceived struct {
	Amount   int    `json:"amount"`
	Currency string `json:"currency"`
}

func (MoneyReceived) EventType() string { return "Deposited" }
func (MoneyReceived) EventVersion() int { return 3 }

func (e *MoneyReceived) Upcast(version int, data []byte) error {
	if version != 1 {
		return fmt.Errorf("version %d was never released", version)
	}
	var old Deposited
	err := json.Unmarshal(data, &old)
	*e = MoneyReceived{Amount: old.Cents, Currency: "EUR"}
	return err
}

// LedgerLine has the stored name of Deposited in another stream.
type LedgerLine struct{ Cents int }

func (LedgerLine) EventType() string { return "Deposited" }
func (LedgerLine) Stream() string    { return "ledger" }

func load[S any](b *bank, fold *dcb.Fold[S], tags ...dcb.Tag) (state S, err error) {
	_, err = b.decide(func(ctx context.Context, d *dcb.Decision) (err error) {
		state, err = fold.Load(ctx, d, tags...)
		return err
	})
	return state, err
}

func TestRenamedTypeUpcastsAndOldBuildRefusesNewVersion(t *testing.T) {
	b := openBank(t)
	b.raise(Deposited{"a", 5})
	b.raise(MoneyReceived{7, "USD"})
	got, err := load(b, dcb.NewFold(dcb.On(func(all *[]MoneyReceived, e dcb.Event[MoneyReceived]) { *all = append(*all, e.Data) })))
	if want := []MoneyReceived{{5, "EUR"}, {7, "USD"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("the new build read %v, %v, want %v", got, err, want)
	}
	cents, err := load(b, balance)
	if failure, ok := errors.AsType[*dcb.DecodeError](err); !ok || failure.Event.Position != 2 || cents != 0 {
		t.Errorf("the old build read %d, %v, want no state and an error on event 2", cents, err)
	}
}

func TestUnreadableRecordIsDecodeError(t *testing.T) {
	for name, spoil := range map[string]func(*dcb.Record){
		"newer version":   func(r *dcb.Record) { r.Version = 4 },
		"refused version": func(r *dcb.Record) { r.Version = 2 },
		"no version":      func(r *dcb.Record) { r.Version = 0 },
		"other type":      func(r *dcb.Record) { r.Type = "deposited" },
		"other stream":    func(r *dcb.Record) { r.Stream = "ledger" },
		"other shape":     func(r *dcb.Record) { r.Data = []byte(`{"amount":"7"}`) },
	} {
		record, err := dcb.Encode(MoneyReceived{7, "USD"})
		must(t, err)
		spoil(&record)
		if _, err = dcb.Decode[MoneyReceived](record); !errors.As(err, new(*dcb.DecodeError)) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestFoldSpansStreamsAndKeepsThemApart(t *testing.T) {
	b, tag := openBank(t), Account.Tag("a:1")
	b.raise(LedgerLine{1}, tag)
	b.raise(Deposited{"a:1", 2}, tag)
	b.raise(LedgerLine{4}, "accounts:x", Account.Tag("b"))
	got, err := load(b, dcb.NewFold(
		dcb.On(func(s *string, e dcb.Event[Deposited]) { *s += fmt.Sprint(e.Stream, e.Tags, " ") }),
		dcb.On(func(s *string, e dcb.Event[LedgerLine]) { *s += e.Stream + "=" }),
		dcb.On(func(s *string, e dcb.Event[LedgerLine]) { *s += string(Account.ID(e)) + " " }),
	))
	if want := "ledger=a:1 domain[account:a:1] ledger=b "; err != nil || got != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

type (
	noUpcast    struct{ Closed }
	versionZero struct{ Closed }
	pointerTags struct{ Closed }
	unencodable struct {
		Closed
		Signal chan int
	}
)

func (noUpcast) EventVersion() int    { return 2 }
func (versionZero) EventVersion() int { return 0 }
func (*pointerTags) Tags() []dcb.Tag  { return nil }

func problemOf[E dcb.Payload]() error {
	_, err := dcb.NewFold(dcb.On(func(*int, dcb.Event[E]) {})).Query()
	return err
}

func errorOf[T any](_ T, err error) error { return err }

func TestMistakesInDeclarationsNameTheFix(t *testing.T) {
	for mentions, err := range map[string]error{
		"give it a method Upcast":  problemOf[noUpcast](),
		"versions count from 1":    problemOf[versionZero](),
		"Tags on its pointer":      problemOf[pointerTags](),
		"name the struct itself":   problemOf[*Deposited](),
		"give it a value receiver": errorOf(dcb.Encode(pointerTags{})),
		"cannot be encoded":        errorOf(dcb.Encode(unencodable{})),
		"the event is nil":         errorOf(dcb.Encode((*Deposited)(nil))),
		"no handlers":              errorOf(dcb.NewFold[int]().Query()),
		"make it with On":          errorOf(dcb.NewFold(dcb.Handler[int]{}).Query()),
		"dcb.NewFold":              errorOf((*dcb.Fold[int])(nil).Query()),
		"the command is nil":       errorOf(dcb.Decide(t.Context(), nil, nil, 0, noon)),
	} {
		wantError(t, err, dcb.ErrInvalid, mentions)
	}
}

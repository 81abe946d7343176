package managed_test

import (
	"context"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
)

func answering[A any]() managed.Translation[string, A] {
	return managed.Translation[string, A]{
		System: "Gateway", Collect: collectAsked, OnExhausted: managed.Silent[string],
		Translate: func(context.Context, item) (answer A, err error) { return answer, nil },
		OnAnswer:  func(item, A) dcb.Command { return nil },
	}
}

func TestBuildNamesEveryMistakeOnce(t *testing.T) {
	type (
		secretive struct{ Receipt struct{ id string } }
		tree      struct {
			At       time.Time
			Children []*tree
		}
	)
	typo := processing(new(apptest.List[item]), send)
	typo.Resolve = dcb.NewFold(dcb.On(func(*managed.Resolver, dcb.Event[reserved]) {}))
	_, err := duly.Build(
		apptest.NewStore(t),
		duly.Config{Name: "test", Streams: []string{"inventroy"}, Features: []duly.Feature{func(b *duly.Builder) {
			b.Add(
				managed.New("Bare", jobs{MaxAttempts: -1}), managed.New("Mute", translation{Collect: collectAsked}),
				managed.New[string]("Nil", nil), managed.New("Typo", typo),
				managed.New("Secretive", answering[secretive]()), managed.New("Vague", answering[[]any]()),
				managed.New("Counted", answering[map[string]big.Int]()),
				managed.New("Twice", answering[tree]()), managed.New("Twice", answering[struct{}]()),
			)
		}}},
	)
	want := []string{
		`"Bare" never completes an item: set Resolve`, `"Bare" does nothing with its items: set Process`,
		`"Bare" has a negative MaxAttempts`, `"Bare": it collects nothing: set Collect`,
		`the System that managed list "Mute" calls is empty`, `"Mute" does nothing with its items: set Translate`,
		`set OnExhausted, to managed.Silent[string]`, `"Nil" has no definition`,
		`"Typo" reads Reserved from unknown stream "inventory": add it to Config.Streams, or use one of ["domain" "inventroy" "system"]`,
		`would lose managed_test.secretive.Receipt.id`, `would lose []interface {}`, `use *big.Int there`, `"Twice" has the same name`,
	}
	for _, text := range want {
		wantError(t, err, nil, text)
	}
	apptest.Equal(t, "the number of mistakes", strings.Count(err.Error(), "\n"), len(want))
}

func TestAListOutsideAnAppSaysSo(t *testing.T) {
	list := managed.New(name, answering[string]())
	_, err := list.Rows(t.Context(), managed.RowsRequest{})
	wantError(t, err, nil, "belongs to no app")
	_, _, err = list.Row(t.Context(), "a")
	wantError(t, err, nil, "belongs to no app")
}

package duly_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/policy"
	"github.com/duly-go/duly/readmodel"
)

type stockMoved struct{}

func (stockMoved) EventType() string { return "StockMoved" }
func (stockMoved) Stream() string    { return "inventroy" }

type (
	shallow struct{ Inner struct{ Lines []string } }
	plain   struct {
		At    time.Time
		Count [2]int
	}
)

func model[S any, E dcb.Payload](name string) *readmodel.Publishing[S] {
	return readmodel.NewPublishing(name, dcb.NewFold(dcb.On(func(*S, dcb.Event[E]) {})))
}

func TestBuildReportsEveryMistakeAtOnceWithItsFix(t *testing.T) {
	pass := policy.On(func(dcb.Event[Added]) dcb.Command { return nil })
	work := Work(Finish)
	_, err := duly.Build(NewStore(t), duly.Config{
		Streams:  []string{"inventory", "system"},
		Adapters: []duly.Adapter{duly.Bind[error](nil)},
		Features: []duly.Feature{nil, func(b *duly.Builder) {
			b.Add(work, work, model[plain, Added]("Work"), model[shallow, Added]("Shallow"), model[map[string]int, Added]("Bare"))
			b.Add(model[int, stockMoved]("Stock"), model[int, Added]("two\nlines"), policy.New("Unsaid", policy.Config{}, pass, pass))
			b.Add(
				readmodel.NewPublishing[int]("NoFold", nil),
				automation.New("NoHandler", (*automation.QueueList[string, int])(nil), nil),
				nil,
			)
			work.Pacing.BatchSize = -1
			_ = duly.Port[fmt.Stringer](b).String()
		}},
	})
	if err == nil {
		t.Fatal("Build succeeded")
	}
	wants := []string{
		"Config.Name is empty",
		`Config.Streams declares "system"`,
		"port error is bound to nil",
		"Config.Features[0] is nil",
		"add duly.Bind[fmt.Stringer](adapter) to Config.Adapters",
		"Config.Features[1] failed",
		`automation "Work" has a negative BatchSize`,
		`read-model "Work" has the same name`,
		"shares duly_test.shallow.Inner.Lines with readers: give it a method Clone() duly_test.shallow",
		"use a readmodel.Map",
		`unknown stream "inventroy": add it to Config.Streams, or use one of ["domain" "inventory"`,
		`"two\nlines", is not usable`,
		"set Start to policy.FromNowOn or policy.FromTheBeginning",
		"set OnRejection to policy.Stall or policy.Skip",
		"two reactions to one type",
		"make it with dcb.NewFold",
		"lacks a to-do list or a handler",
		"automation.QueueList[string,int] was added that is nil",
		"<nil> was added",
	}
	lines := strings.Split(err.Error(), "\n")[1:]
	Equal(t, "mistakes in "+err.Error(), len(lines), len(wants))
	for i, want := range wants {
		if !strings.Contains(lines[i], want) {
			t.Errorf("mistake %d is %q, want %q in it", i+1, lines[i], want)
		}
	}

	work.Pacing.BatchSize = 0
	Build(t, NewStore(t), duly.Config{}, work) // the failed build has let go of its list
}

func TestAFeatureGetsTheAdapterOfItsPort(t *testing.T) {
	var got fmt.Stringer
	Build(t, NewStore(t), duly.Config{
		Adapters: []duly.Adapter{duly.Bind[fmt.Stringer](time.March)},
		Features: []duly.Feature{func(b *duly.Builder) { got = duly.Port[fmt.Stringer](b) }},
	})
	Equal(t, "adapter", got.String(), "March")
}

func TestAReadModelBelongsToOneAppAtATime(t *testing.T) {
	shared := model[int, Added]("Shared")
	first := Build(t, NewStore(t), duly.Config{}, shared)
	_, err := duly.Build(NewStore(t), duly.Config{Name: "second", Features: []duly.Feature{func(b *duly.Builder) { b.Add(shared) }}})
	if err == nil || !strings.Contains(err.Error(), "already belongs to another app") {
		t.Fatalf("Build = %v", err)
	}
	Must(t, first.Stop(t.Context()))
	Build(t, NewStore(t), duly.Config{}, shared)
}

func TestAnAdapterBoundAsItsOwnTypeIsPointedOut(t *testing.T) {
	_, err := duly.Build(NewStore(t), duly.Config{
		Name:     "test",
		Adapters: []duly.Adapter{duly.Bind(time.March)},
		Features: []duly.Feature{func(b *duly.Builder) { duly.Port[fmt.Stringer](b) }},
	})
	if err == nil || !strings.Contains(err.Error(), "time.Month is bound as itself") {
		t.Errorf("Build = %v", err)
	}
}

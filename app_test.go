package duly_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

// Each test here also shows that no goroutine is left: synctest fails if one is.

func slowly(ctx context.Context, w *automation.Writer, item Item) error {
	time.Sleep(time.Second)
	return Finish(ctx, w, item)
}

func TestStopLetsTheRunningItemFinishAndBeginsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, Many("j", 3)...)
		app := Start(t, store, duly.Config{}, Work(slowly))
		Must(t, app.Stop(t.Context()))
		Same(t, "done", Payloads[Done](t, store), "j0")
		Equal(t, "state", app.Status("Work").State, ops.StateUnassigned)
		if err := app.Start(t.Context()); err == nil {
			t.Error("a stopped app started again")
		}
	})
}

func TestStopNamesAnItemThatIgnoresItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, release := NewStore(t), make(chan struct{})
		Put(t, store, Added{Job: "a"})
		app := Start(t, store, duly.Config{}, Work(func(context.Context, *automation.Writer, Item) error {
			<-release
			return nil
		}))
		defer close(release)
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		began := time.Now()
		err := app.Stop(ctx)
		Equal(t, "error", fmt.Sprint(err), `automation "Work" is still running item "a": context deadline exceeded`)
		Equal(t, "on time", time.Since(began) < 150*time.Millisecond, true)

		Start(t, store, duly.Config{}, Work(Finish))
		Same(t, "done after a restart", Payloads[Done](t, store), "a")
	})
}

func TestAPausedLeadersWriteIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, resume, refusals := NewStore(t), make(chan struct{}), &List[error]{}
		Put(t, store, Added{Job: "a"})
		paused := &Faulty{Backend: store}
		work := Work(func(ctx context.Context, w *automation.Writer, item Item) error {
			<-resume
			_, err := w.Raise(ctx, Done("by the old leader"), item.Key("another key"))
			refusals.Add(err)
			return err
		})
		a := Start(t, paused, duly.Config{Instance: "a"}, work)
		paused.Revoke(false)
		b := Start(t, store, duly.Config{Instance: "b"}, Work(Finish))
		close(resume)
		Pass(time.Second)
		Equal(t, "the write is fenced", errors.Is(refusals.All()[0], dcb.ErrFenced), true)
		Same(t, "done", Payloads[Done](t, store), "a")
		Equal(t, "failed items of the old leader", len(Lifecycle[ops.ItemFailed](a, "Work")), 0)
		Equal(t, "holder as the old leader sees it", a.Status("Work").Holder, "b")
		Equal(t, "the token rose",
			Lifecycle[ops.LeaseAcquired](b, "Work")[0].Token > Lifecycle[ops.LeaseAcquired](a, "Work")[0].Token, true)
	})
}

func TestAnInstanceThatHoldsNoLeasesTakesCommandsAndSeesTheHoldersStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		passive := Start(t, store, duly.Config{HoldNoLeases: true}, Work(Finish))
		passive.Raise(Added{Job: "a"}, Added{Job: "later", Due: time.Now().Add(time.Hour)})
		Pass(time.Minute)
		Same(t, "done", Payloads[Done](t, store))
		Equal(t, "state of its list", passive.Status("Jobs").State, ops.StateRunning)

		Start(t, store, duly.Config{Instance: "active"}, Work(Finish))
		Pass(time.Second)
		status := passive.Status("Work")
		Equal(t, "status",
			fmt.Sprint(status.State, " ", status.Holder, " ", status.Leader, status.ItemsHandled, status.Backlog, status.Lag),
			"running active false 1 1 0")
		page, err := Build(t, store, duly.Config{}).Items(t.Context(), ops.ItemsRequest{Processor: "Work"})
		Must(t, err)
		Equal(t, "item seen without the automation's code", page.Items[0].ID, "later")
	})
}

func TestAnOperatorsStopEndsTheBatchAndHoldsAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, Many("j", 3)...)
		app := Start(t, store, duly.Config{}, Work(slowly))
		app.Tell(ops.Instruction{Action: ops.Stop, Processor: "Work"})
		Pass(time.Minute)
		Must(t, app.Stop(t.Context()))
		app = Start(t, store, duly.Config{}, Work(Finish))
		Same(t, "done", Payloads[Done](t, store), "j0")
		stoppage := app.Status("Work").StoppedBy
		Equal(t, "who and why", stoppage.By+": "+stoppage.Reason, "operator: a reason")
		Equal(t, "stream of the instruction", Stored[ops.Instruction](t, store)[0].Stream, "system")
		app.Tell(ops.Instruction{Action: ops.Restart, Processor: "Work"})
		Same(t, "done", Payloads[Done](t, store), "j0", "j1", "j2")
	})
}

func TestAHandOverGoesToTheNamedInstanceOrComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		a := Start(t, store, duly.Config{Instance: "a"}, Work(Finish))
		a.Tell(ops.Instruction{Action: ops.HandOver, Processor: "Work"})
		Pass(4 * time.Second)
		Equal(t, "holder with nobody else there", a.Status("Work").Holder, "a")
		for _, name := range []string{"b", "c", "d"} {
			Start(t, store, duly.Config{Instance: name}, Work(Finish))
		}
		for _, to := range []string{"d", "b", "c"} {
			a.Tell(ops.Instruction{Action: ops.HandOver, Processor: "Work", To: to})
			Pass(10 * time.Second)
			Equal(t, "holder", a.Status("Work").Holder, to)
		}
	})
}

func TestBadInstructionsAreRefused(t *testing.T) {
	store := NewStore(t)
	app := Build(t, store, duly.Config{}, Work(Finish))
	for _, c := range []struct {
		instruction ops.Instruction
		is          error
		want        string
	}{
		{ops.Instruction{Action: ops.Restart, Processor: "Work"}, dcb.ErrInvalid, "say who"},
		{ops.Instruction{Action: ops.Stop, Processor: "Work", By: "x"}, dcb.ErrInvalid, "say why"},
		{ops.Instruction{Action: ops.Restart, Processor: "Works", By: "x"}, ops.ErrUnknownProcessor, `["Jobs" "Work"]`},
		{ops.Instruction{Action: "pause", Processor: "Work", By: "x"}, dcb.ErrInvalid, `["stop" "restart" "sweep" "hand-over"]`},
		{ops.Instruction{Action: ops.Skip, Processor: "Jobs", By: "x", Reason: "y"}, dcb.ErrInvalid, "names an event"},
		{ops.Instruction{Action: ops.Skip, Processor: "Jobs", By: "x", Reason: "y", Event: "E"}, dcb.ErrRejected, "not stalled"},
		{ops.Instruction{Action: ops.HandOver, Processor: "Work", By: "x"}, dcb.ErrRejected, "no instance holds"},
	} {
		if err := app.Instruct(t.Context(), c.instruction); !errors.Is(err, c.is) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v, want %v with %q", c.instruction, err, c.is, c.want)
		}
	}
	Equal(t, "instructions stored", len(Stored[ops.Instruction](t, store)), 0)
}

func TestListenersHarmNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			app     *App
			log     bytes.Buffer
			release = make(chan struct{})
		)
		defer close(release)
		store := NewStore(t)
		app = Build(t, store, duly.Config{
			Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
			Listeners: []ops.Listener{
				func(ops.Event) { panic("boom") },
				func(ops.Event) { <-release },
				func(event ops.Event) {
					if started, ok := event.(ops.Started); ok && started.Processor == "Work" {
						_, _ = app.Execute(context.Background(), dcb.Raise(Added{Job: "from a listener"}))
					}
				},
			},
		}, Work(Finish))
		Must(t, app.Start(t.Context()))
		synctest.Wait()
		app.Raise(Added{Job: "a"})
		Must(t, app.Stop(t.Context()))
		Same(t, "done", Payloads[Done](t, store), "from a listener", "a")
		head, err := store.Head(t.Context())
		Must(t, err)
		Equal(t, "events in the log, none of them lifecycle", head, 4)
		for _, want := range []string{"a listener panicked", `msg="duly: processed a batch" processor=Work`} {
			Equal(t, "the log has "+want, strings.Contains(log.String(), want), true)
		}
	})
}

func TestAHungStoreBecomesAFailureAndCallsMeetTheirDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hung atomic.Bool
		backend := &Faulty{Backend: NewStore(t), AfterHead: func(ctx context.Context) error {
			if hung.Load() {
				<-ctx.Done()
			}
			return ctx.Err()
		}}
		app := Start(t, backend, duly.Config{}, Work(Finish))
		hung.Store(true)
		_, err := app.Execute(t.Context(), next{})
		Equal(t, "a call without a deadline is unavailable", errors.Is(err, dcb.ErrUnavailable), true)
		Pass(time.Minute)
		Equal(t, "state", app.Status("Work").State, ops.StateFailing)
		hung.Store(false)
		Pass(time.Minute)
		Equal(t, "state", app.Status("Work").State, ops.StateRunning)
	})
}

func TestIdleProcessorsCostAnAppendOneSharedRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int32
		backend := &Faulty{Backend: NewStore(t), AfterRead: func(dcb.ReadRequest) error {
			reads.Add(1)
			return nil
		}}
		var models []duly.Component
		for i := range 50 {
			models = append(models, model[int, Added](fmt.Sprint("Idle", i)), model[int, Noise](fmt.Sprint("Busy", i)))
		}
		app := Start(t, backend, duly.Config{}, models...)
		app.Raise(Noise{})
		Equal(t, "reads", reads.Load(), 1)
		Equal(t, "batches of an idle model", len(Lifecycle[ops.Processed](app, "Idle7")), 0)
		Equal(t, "batches of a busy model", len(Lifecycle[ops.Processed](app, "Busy7")), 1)
	})
}

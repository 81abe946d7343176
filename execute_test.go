package duly_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

type numbered int

func (numbered) EventType() string { return "Numbered" }

// next raises the next number, after calling between.
type next struct{ between func() }

func (c next) Execute(ctx context.Context, d *dcb.Decision) error {
	last, _, err := dcb.Last[numbered](ctx, d)
	if c.between != nil {
		c.between()
	}
	d.Raise(last.Data + 1)
	return err
}

// first is rejected once any number exists.
var first = dcb.CommandFunc(func(ctx context.Context, d *dcb.Decision) error {
	if _, found, err := dcb.Last[numbered](ctx, d); err != nil || found {
		return errors.Join(err, dcb.Reject("taken"))
	}
	d.Raise(numbered(1))
	return nil
})

var key = dcb.WithKey(idempotency.NewKey("request", "1"))

func TestEventsCarryTheClocksTimeAndTheirTracingTags(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	app := Build(t, NewStore(t), duly.Config{Instance: "here", Clock: func() time.Time { return noon }})
	_, err := app.Execute(t.Context(), next{}, dcb.WithActor("teller-7"), dcb.WithChannel("http"), dcb.WithCorrelationID("flow"))
	Must(t, err)
	_, err = app.Execute(t.Context(), &next{})
	Must(t, err)
	events := Stored[numbered](t, app)
	Equal(t, "time", events[0].Time, noon)
	Same(t, "tags", events[0].Tags, "x-actor:teller-7", "x-channel:http", "x-command:next", "x-instance:here", "x-correlation-id:flow")
	Same(t, "default tags", events[1].Tags[:4], "x-actor:test", "x-channel:app", "x-command:next", "x-instance:here")
	Equal(t, "length of a new flow's id", len(dcb.Correlation.ID(events[1])), 26)
}

func TestAKnownKeyReturnsTheFirstResultWithoutDeciding(t *testing.T) {
	app := Build(t, NewStore(t), duly.Config{})
	original, err := app.Execute(t.Context(), next{}, key, dcb.WithFingerprint("a"))
	Must(t, err)
	repeat, err := app.Execute(t.Context(), next{between: func() { t.Error("the repeat was decided") }}, key)
	Must(t, err)
	number, err := dcb.Raised[numbered](repeat)
	Must(t, err)
	Equal(t, "the repeat is a duplicate of the first", repeat.Duplicate && repeat.Position == original.Position && number.Data == 1, true)
	_, err = app.Execute(t.Context(), next{}, key, dcb.WithFingerprint("b"))
	Equal(t, "another fingerprint is refused", errors.Is(err, idempotency.ErrKeyReused), true)
}

func TestARepeatThatRacesItsFirstAttemptIsNeverRejected(t *testing.T) {
	store := NewStore(t)
	rival := Build(t, store, duly.Config{})
	race := func() {
		_, err := rival.Execute(t.Context(), first, key)
		Must(t, err)
	}
	// The first attempt lands at the last moment at which the decision would see it.
	result, err := Build(t, &lateHead{Backend: store, before: race}, duly.Config{}).Execute(t.Context(), first, key)
	Must(t, err)
	Equal(t, "duplicate", result.Duplicate, true)
}

type lateHead struct {
	duly.Backend
	before func()
}

func (b *lateHead) Head(ctx context.Context) (dcb.Position, error) {
	b.before()
	return b.Backend.Head(ctx)
}

func TestARejectedOrEmptyDecisionSpendsNoKey(t *testing.T) {
	store := NewStore(t)
	app := Build(t, store, duly.Config{})
	Put(t, store, numbered(1))
	_, err := app.Execute(t.Context(), first, key)
	Equal(t, "rejected", errors.Is(err, dcb.ErrRejected), true)
	empty, err := app.Execute(t.Context(), dcb.CommandFunc(func(context.Context, *dcb.Decision) error { return nil }), key)
	Must(t, err)
	Equal(t, "position of an empty decision", empty.Position, 1)
	_, err = app.Execute(t.Context(), next{}, key)
	Must(t, err)
	Same(t, "numbers", Payloads[numbered](t, store), 1, 2)
}

func TestOnlyConflictsAreRetriedAndOnlySoOften(t *testing.T) {
	store := NewStore(t)
	app := Build(t, store, duly.Config{})
	attempts := 0
	contested := next{between: func() {
		attempts++
		if attempts <= 4 {
			Put(t, store, numbered(10*attempts))
		}
	}}
	_, err := app.Execute(t.Context(), contested, dcb.WithMaxAttempts(3))
	Equal(t, "gave up with a conflict", errors.Is(err, dcb.ErrConflict), true)
	Equal(t, "attempts", attempts, 3)
	_, err = app.Execute(t.Context(), contested)
	Must(t, err)
	Same(t, "numbers", Payloads[numbered](t, store), 10, 20, 30, 40, 41)

	for _, failure := range []error{dcb.ErrOutcomeUnknown, dcb.ErrUnavailable, errors.New("disk on fire")} {
		attempts = 0
		backend := &Faulty{Backend: store, OnAppend: func(context.Context, []dcb.AppendRequest, AppendFunc) ([]dcb.Result, error) {
			return nil, failure
		}}
		_, err := Build(t, backend, duly.Config{}).Execute(t.Context(), next{between: func() { attempts++ }})
		Equal(t, "error", err, failure)
		Equal(t, "attempts", attempts, 1)
	}
}

func TestWritersOnOneBoundaryTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var conflicts atomic.Int64
		app := Build(t, NewStore(t), duly.Config{Tracer: func(ctx context.Context, _ *ops.Work) (context.Context, func(ops.WorkResult)) {
			return ctx, func(result ops.WorkResult) { conflicts.Add(int64(result.Conflicts)) }
		}})
		var writers sync.WaitGroup
		for range 32 {
			writers.Go(func() {
				for range 10 {
					if _, err := app.Execute(t.Context(), next{between: func() { time.Sleep(time.Millisecond) }}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		numbers := Payloads[numbered](t, app)
		for i, number := range numbers {
			Equal(t, "number", int(number), i+1)
		}
		Equal(t, "numbers", len(numbers), 320)
		if conflicts.Load() > 64 {
			t.Errorf("320 commands conflicted %d times", conflicts.Load())
		}
	})
}

func TestAConflictHoldsUpNoCommandThatOnlyReadsTheSameEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, began := NewStore(t), time.Now()
		app := Build(t, store, duly.Config{})
		var writers sync.WaitGroup
		for writer := range 16 {
			writers.Go(func() {
				own, decisions := dcb.Entity[string]("writer").Tag(strconv.Itoa(writer)), 0
				for range 20 {
					_, err := app.Execute(t.Context(), dcb.CommandFunc(func(ctx context.Context, d *dcb.Decision) error {
						_, _, sharedErr := dcb.Last[Noise](ctx, d)
						last, _, err := dcb.Last[numbered](ctx, d, own)
						decisions++
						if writer == 0 && decisions == 2 {
							Put(t, store, Noise{})
						}
						time.Sleep(time.Millisecond)
						d.Raise(last.Data+1, own)
						return errors.Join(sharedErr, err)
					}))
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		// In fake time: 20 decisions side by side, and one turn each after the conflict.
		if took := time.Since(began); took > 40*time.Millisecond {
			t.Errorf("the writers went on taking turns, for %s", took)
		}
	})
}

func TestACommandThatHoldsItsTurnBlocksNoOtherForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app := Build(t, NewStore(t), duly.Config{})
		attempts := 0
		_, err := app.Execute(t.Context(), next{between: func() {
			attempts++
			if attempts <= 2 {
				_, err := app.Execute(t.Context(), next{})
				Must(t, err)
			}
		}})
		Must(t, err)
		Same(t, "numbers", Payloads[numbered](t, app), 1, 2, 3)
	})
}

type inStream string

func (inStream) EventType() string { return "Moved" }
func (e inStream) Stream() string  { return string(e) }

func TestBadCommandsAreRefusedWithTheFixAndStoreNothing(t *testing.T) {
	store := NewStore(t)
	app := Build(t, store, duly.Config{Streams: []string{"inventory"}})
	for want, c := range map[string]struct {
		command dcb.Command
		option  dcb.Option
	}{
		"only Duly writes":              {command: dcb.Raise(ops.Instruction{Processor: "x"})},
		`one of ["domain" "inventory"]`: {command: dcb.Raise(inStream("stock"))},
		"dcb.WithActor":                 {command: dcb.Raise(Noise{}, dcb.Actor.Tag("someone else"))},
		"empty part":                    {next{}, dcb.WithKey(idempotency.NewKey("request", ""))},
		"idempotency.NewKey":            {next{}, dcb.WithKey(idempotency.Key{})},
		"add dcb.WithKey":               {next{}, dcb.WithFingerprint("a")},
		"at least one attempt":          {next{}, dcb.WithMaxAttempts(-1)},
		"NUL":                           {next{}, dcb.WithActor("a\x00b")},
		"command is nil":                {},
	} {
		_, err := app.Execute(t.Context(), c.command, c.option)
		if !errors.Is(err, dcb.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want ErrInvalid with %q", err, want)
		}
	}
	result, err := app.Execute(t.Context(), dcb.Raise(inStream("inventory")))
	Must(t, err)
	Equal(t, "position of the first good event", result.Position, 1)
}

func TestAPanicReachesTheCallerAndIsTracedAsAFailure(t *testing.T) {
	var traced error
	app := Build(t, NewStore(t), duly.Config{Tracer: func(ctx context.Context, _ *ops.Work) (context.Context, func(ops.WorkResult)) {
		return ctx, func(result ops.WorkResult) { traced = result.Err }
	}})
	defer func() {
		if recover() != "boom" || traced == nil {
			t.Errorf("the panic was lost, or traced as %v", traced)
		}
	}()
	_, _ = app.Execute(t.Context(), next{between: func() { panic("boom") }})
}

package automation_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
)

func finishAsync(ctx context.Context, w *automation.Writer, item Item) error {
	return w.RaiseAsync(ctx, Done(item.ID), item.Key("done"))
}

func TestRaiseReturnsOnceTheEventIsStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, seen := NewStore(t), &List[int]{}
		Put(t, store, Many("j", 3)...)
		Start(t, store, duly.Config{}, Work(func(ctx context.Context, w *automation.Writer, item Item) error {
			err := Finish(ctx, w, item)
			seen.Add(len(Stored[Done](t, store)))
			return err
		}))
		Same(t, "events stored after each Raise", seen.All(), 1, 2, 3)
	})
}

func TestQueuedWritesShareACommitAndKeepTheirPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, sizes := NewStore(t), &List[int]{}
		Put(t, store, Many("j", 6)...)
		backend := &Faulty{Backend: store, OnAppend: func(
			ctx context.Context, requests []dcb.AppendRequest, next AppendFunc,
		) ([]dcb.Result, error) {
			sizes.Add(len(requests))
			return next(ctx, requests...)
		}}
		Start(t, backend, duly.Config{}, Work(func(ctx context.Context, w *automation.Writer, item Item) error {
			if item.ID == "j3" {
				return Finish(ctx, w, item)
			}
			return finishAsync(ctx, w, item)
		}))
		Same(t, "done", Payloads[Done](t, store), "j0", "j1", "j2", "j3", "j4", "j5")
		Same(t, "requests in each commit, the bookmark last", sizes.All(), 3, 1, 2, 1)
	})
}

func TestAFailedQueuedWriteFailsItsItemAndDiscardsThoseBehind(t *testing.T) {
	for name, last := range map[string]Handler{"found at the end": finishAsync, "found by a later Raise": Finish} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, failed := NewStore(t), &List[string]{}
				Put(t, store, Many("j", 4)...)
				repaired := time.Now().Add(time.Second)
				backend := &Faulty{Backend: store, OnAppend: func(
					ctx context.Context, requests []dcb.AppendRequest, next AppendFunc,
				) ([]dcb.Result, error) {
					i := slices.IndexFunc(requests, func(r dcb.AppendRequest) bool { return strings.HasPrefix(r.Key, "done:j1") })
					if i < 0 || time.Now().After(repaired) {
						return next(ctx, requests...)
					}
					results, _ := next(ctx, requests[:i]...)
					return results, dcb.ErrUnavailable
				}}
				work := Work(func(ctx context.Context, w *automation.Writer, item Item) error {
					if item.ID == "j3" {
						return last(ctx, w, item)
					}
					return finishAsync(ctx, w, item)
				})
				work.OnFailure = func(_ context.Context, _ *automation.Writer, item Item, cause error) (automation.FailureAction, error) {
					Equal(t, "cause", cause, dcb.ErrUnavailable)
					failed.Add(item.ID)
					return automation.RetryItem, nil
				}
				Start(t, backend, duly.Config{}, work)
				Same(t, "done", Payloads[Done](t, store), "j0")
				Same(t, "failed", slices.Compact(failed.All()), "j1")
				Pass(10 * time.Second)
				Same(t, "done", Payloads[Done](t, store), "j0", "j1", "j2", "j3")
			})
		})
	}
}

type bulky struct{ Text string }

func (bulky) EventType() string { return "Bulky" }

func TestQueuedWritesMayExceedOneAppend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, Many("j", 10)...)
		Start(t, store, duly.Config{}, Work(func(ctx context.Context, w *automation.Writer, item Item) error {
			return errors.Join(w.RaiseAsync(ctx, bulky{strings.Repeat("x", 900_000)}, item.Key("bulky")), finishAsync(ctx, w, item))
		}))
		Equal(t, "jobs done", len(Stored[Done](t, store)), 10)
	})
}

func TestSlowHandlersDoNotHoldQueuedWritesForAWholeBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(t)
		Put(t, store, Many("j", 10)...)
		Start(t, store, duly.Config{}, Work(func(ctx context.Context, w *automation.Writer, item Item) error {
			time.Sleep(time.Second)
			return finishAsync(ctx, w, item)
		}))
		Pass(4 * time.Second)
		Equal(t, "jobs done", len(Stored[Done](t, store)), 4)
	})
}

func TestAWriterRefusesBadWritesAtOnceAndAllAfterItsHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var kept atomic.Pointer[automation.Writer]
		store := NewStore(t)
		Start(t, store, duly.Config{}, Work(func(ctx context.Context, w *automation.Writer, item Item) error {
			kept.Store(w)
			for what, err := range map[string]error{
				"no key":   w.RaiseAsync(ctx, Done("a"), idempotency.Key{}),
				"empty id": w.RaiseAsync(ctx, Done(""), item.Key("x")),
				"too big":  w.RaiseAsync(ctx, bulky{strings.Repeat("x", dcb.MaxPayloadBytes)}, item.Key("x")),
			} {
				if !errors.Is(err, dcb.ErrInvalid) {
					t.Errorf("%s: %v, want ErrInvalid", what, err)
				}
			}
			return finishAsync(ctx, w, item)
		})).Raise(Added{Job: "a"})
		if _, err := kept.Load().Raise(t.Context(), Done("late"), idempotency.NewKey("late")); err == nil {
			t.Error("a writer worked after its handler returned")
		}
		Same(t, "done", Payloads[Done](t, store), "a")
	})
}

func TestALostAcknowledgementRepeatsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, calls := NewStore(t), &List[string]{}
		Put(t, store, Many("j", 2)...)
		var appends atomic.Int32
		backend := &Faulty{Backend: store, OnAppend: func(
			ctx context.Context, requests []dcb.AppendRequest, next AppendFunc,
		) ([]dcb.Result, error) {
			results, err := next(ctx, requests...)
			if appends.Add(1)%2 == 1 {
				return nil, dcb.ErrOutcomeUnknown
			}
			return results, err
		}}
		Start(t, backend, duly.Config{}, Work(Logged(calls, func(ctx context.Context, w *automation.Writer, item Item) error {
			_, err := w.Execute(ctx, dcb.Raise(Done(item.ID)), item.Key("done"))
			return err
		})))
		Pass(time.Minute)
		Same(t, "calls", calls.All(), "j0", "j1")
		Same(t, "done", Payloads[Done](t, store), "j0", "j1")
	})
}

package dcb_test

import (
	"context"
	"errors"
	"testing"

	"github.com/duly-go/duly/dcb"
)

// loads is a command that reads the balances of accounts into seen.
func loads(seen *[]int, accounts ...AccountID) dcb.CommandFunc {
	return func(ctx context.Context, d *dcb.Decision) error {
		for _, account := range accounts {
			cents, err := balance.Load(ctx, d, Account.Tag(account))
			if err != nil {
				return err
			}
			*seen = append(*seen, cents)
		}
		return nil
	}
}

func TestEventStoredDuringOrBetweenLoadsIsUnseenAndConflicts(t *testing.T) {
	for page := 1; page <= 3; page++ {
		for _, account := range []AccountID{"a", "b"} {
			b := openBank(t)
			b.raise(Deposited{"a", 1})
			b.raise(Deposited{"a", 2})
			b.raise(Deposited{"b", 4})
			pages := 0
			b.afterRead = func() error {
				if pages++; pages == page {
					b.raise(Deposited{account, 100})
				}
				return nil
			}
			var seen []int
			request := b.mustDecide(loads(&seen, "a", "b"))
			if seen[0] != 3 || seen[1] != 4 {
				t.Errorf("with a deposit to %s after page %d the loads saw %v, want [3 4]", account, page, seen)
			}
			wantError(t, b.store(request), dcb.ErrConflict, "")
		}
	}
}

func TestDecisionOnEmptyHistoryIsGuarded(t *testing.T) {
	b := openBank(t)
	var seen []int
	request := b.mustDecide(func(ctx context.Context, d *dcb.Decision) error {
		b.raise(Deposited{"a", 100})
		return loads(&seen, "a")(ctx, d)
	})
	if seen[0] != 0 {
		t.Errorf("a load pinned at 0 saw %d", seen[0])
	}
	wantError(t, b.store(request), dcb.ErrConflict, "")
}

func TestBoundaryIsOnlyWhatWasLoaded(t *testing.T) {
	b := openBank(t)
	request := b.mustDecide(loads(new([]int), "a", "b"))
	b.raise(Deposited{"c", 1})
	b.raise(Closed{}, Account.Tag("a"))
	must(t, b.store(request))
	if blind := b.mustDecide(dcb.Raise(Deposited{"a", 1}).Execute); blind.Condition != nil {
		t.Errorf("without a load the condition is %+v", blind.Condition)
	}
}

func TestRaisedEventsCarryTheTimeAndAreNotLoaded(t *testing.T) {
	b := openBank(t)
	b.raise(Deposited{"a", 1})
	var seen []int
	request := b.mustDecide(func(ctx context.Context, d *dcb.Decision) error {
		d.Raise(Deposited{"a", d.Now().Year()})
		return loads(&seen, "a")(ctx, d)
	})
	if event := request.Events[0]; seen[0] != 1 || !event.Time.Equal(noon) || string(event.Data) != `{"account":"a","cents":2030}` {
		t.Errorf("saw %v and raised %s at %s", seen, event.Data, event.Time)
	}
}

func TestIgnoredFailureStillFailsTheCommand(t *testing.T) {
	errDisk := errors.New("disk")
	b := openBank(t)
	b.raise(Deposited{"a", 1})
	b.afterRead = func() error { return errDisk }
	for name, c := range map[string]struct {
		step func(context.Context, *dcb.Decision)
		want error
	}{
		"Load":     {func(ctx context.Context, d *dcb.Decision) { _, _ = balance.Load(ctx, d) }, errDisk},
		"Last":     {func(ctx context.Context, d *dcb.Decision) { _, _, _ = dcb.Last[Deposited](ctx, d) }, errDisk},
		"empty id": {func(ctx context.Context, d *dcb.Decision) { _, _ = balance.Resume(ctx, d, 0, 1, Account.Tag("")) }, dcb.ErrInvalid},
		"Raise":    {func(_ context.Context, d *dcb.Decision) { d.Raise(nil) }, dcb.ErrInvalid},
	} {
		for _, outcome := range []error{nil, dcb.Reject("no funds")} {
			request, err := b.decide(func(ctx context.Context, d *dcb.Decision) error {
				c.step(ctx, d)
				d.Raise(Deposited{"a", 1})
				return outcome
			})
			if !errors.Is(err, c.want) || errors.Is(err, dcb.ErrRejected) || len(request.Events) > 0 {
				t.Errorf("%s: got %d events and %v, want %v", name, len(request.Events), err, c.want)
			}
		}
	}
}

func TestLastAndResumeReadOnlyFromTheSavepoint(t *testing.T) {
	b, tag := openBank(t), Account.Tag("a")
	var cents, pages int
	b.afterRead = func() error { pages++; return nil }
	fromSavepoint := func(ctx context.Context, d *dcb.Decision) error {
		pages = 0
		closed, found, err := dcb.Last[Closed](ctx, d, tag)
		if err != nil || found != (closed.Position > 0) {
			t.Fatalf("Last = %+v, %t, %v", closed, found, err)
		}
		cents, err = balance.Resume(ctx, d, closed.Data.Balance, closed.Position, tag)
		return err
	}
	beforeSavepoint := b.mustDecide(fromSavepoint)
	for total := range 10 {
		b.raise(Closed{total}, tag)
	}
	wantError(t, b.store(beforeSavepoint), dcb.ErrConflict, "")
	b.raise(Deposited{"a", 1000})
	b.raise(Closed{50}, tag)
	atSavepoint := b.mustDecide(fromSavepoint)
	b.raise(Deposited{"a", 7})
	wantError(t, b.store(atSavepoint), dcb.ErrConflict, "")
	b.raise(Closed{99}, Account.Tag("b"))
	if b.mustDecide(fromSavepoint); cents != 57 || pages > 3 {
		t.Errorf("got %d cents in %d pages, want 57 in at most 3", cents, pages)
	}
}

func TestRejectionKeepsItsReason(t *testing.T) {
	errFrozen := errors.New("frozen")
	request, err := openBank(t).decide(func(_ context.Context, d *dcb.Decision) error {
		d.Raise(Deposited{"a", 1})
		return dcb.Reject("account a is %w", errFrozen)
	})
	rejection, ok := errors.AsType[*dcb.Rejection](err)
	if !ok || rejection.Error() != "account a is frozen" ||
		!errors.Is(err, errFrozen) || !errors.Is(err, dcb.ErrRejected) || len(request.Events) > 0 {
		t.Errorf("got %d events and %v", len(request.Events), err)
	}
}

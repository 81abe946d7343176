package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/duly-go/duly/dcb"
)

// A shape is a kind of query whose answer has one size in any history.
type shape struct {
	name string
	// prepare returns one timed call. Its accounts are drawn from the whole history,
	// so that a longer one does not get by on a few cached pages.
	prepare func(ctx context.Context, s *store, account func() dcb.Tag) func() error
}

func shapes() []shape {
	common := branchEntity.Tag(branch)
	rare := dcb.Query{{Types: []string{typeFrozen}, Tags: []dcb.Tag{common}}}
	fixed := func(request dcb.ReadRequest) func(func() dcb.Tag) dcb.ReadRequest {
		return func(func() dcb.Tag) dcb.ReadRequest { return request }
	}
	newest := func(item dcb.QueryItem) dcb.ReadRequest {
		return dcb.ReadRequest{Query: dcb.Query{item}, Backward: true, Limit: 1}
	}
	const manyItems = 100
	return []shape{
		reading("common tag, rare type", frozenAccounts, fixed(dcb.ReadRequest{Query: rare})),
		reading("common tag, rare tag", 1, func(account func() dcb.Tag) dcb.ReadRequest {
			return dcb.ReadRequest{Query: dcb.Query{{Tags: []dcb.Tag{common, account()}}}}
		}),
		reading("tag only", eventsPerAccount, func(account func() dcb.Tag) dcb.ReadRequest {
			return dcb.ReadRequest{Query: dcb.Query{{Tags: []dcb.Tag{account()}}}}
		}),
		reading("type only", frozenAccounts, fixed(dcb.ReadRequest{Query: dcb.Query{{Types: []string{typeFrozen}}}})),
		reading("newest of a common tag", 1, fixed(newest(dcb.QueryItem{Tags: []dcb.Tag{common}}))),
		reading("newest of a common type", 1, fixed(newest(dcb.QueryItem{Types: []string{typeDeposited}}))),
		reading("newest of a rare type", 1, fixed(newest(rare[0]))),
		reading("100 items", manyItems, func(account func() dcb.Tag) (request dcb.ReadRequest) {
			for range manyItems {
				request.Query = append(request.Query, dcb.QueryItem{Types: []string{typeOpened, typeFrozen}, Tags: []dcb.Tag{account()}})
			}
			return request
		}),
		checking("condition on an old position, holding", dcb.Condition{Query: rare, After: blockEvents}, nil),
		checking("condition on an old position, failing",
			dcb.Condition{Query: dcb.Query{{Tags: []dcb.Tag{common}}}, After: 1}, dcb.ErrConflict),
	}
}

// reading wants a least number of events, as commands may have added to the history.
func reading(name string, least int, next func(account func() dcb.Tag) dcb.ReadRequest) shape {
	return shape{name, func(ctx context.Context, s *store, account func() dcb.Tag) func() error {
		request := next(account)
		return func() error {
			page, err := s.Read(ctx, request)
			if err != nil {
				return err
			}
			return same("events read", min(len(page.Records), least), least)
		}
	}}
}

// checking appends no event, so that no sync hides the cost of the condition.
func checking(name string, condition dcb.Condition, want error) shape {
	return shape{name, func(ctx context.Context, s *store, _ func() dcb.Tag) func() error {
		return func() error {
			if _, err := s.Append(ctx, dcb.AppendRequest{Condition: &condition}); !errors.Is(err, want) {
				return errors.Join(errors.New("the condition gave the wrong answer"), err)
			}
			return nil
		}
	}}
}

// timeShape returns the median call in microseconds.
func (l *lab) timeShape(ctx context.Context, sh shape, s *store, history int) trial {
	accounts, next := rand.Perm(history/eventsPerAccount), 0
	account := func() dcb.Tag {
		next++
		return accountEntity.Tag(accountID(accounts[next%len(accounts)]))
	}
	return func(watch stopwatch) (float64, error) {
		var times []float64
		_, err := watch(func() error {
			for end := time.Now().Add(l.burst / 15); len(times) == 0 || time.Now().Before(end); {
				took, err := elapsed(sh.prepare(ctx, s, account))
				if err != nil {
					return fmt.Errorf("%s: %w", sh.name, err)
				}
				times = append(times, 1000*millis(took))
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
		return median(times), nil
	}
}

// queryGrowth returns the times of the shape that a tenfold history slows most.
func (l *lab) queryGrowth(ctx context.Context) (worst pair, err error) {
	longDir, err := l.shared(dulyHistory(ctx, l.history))
	if err != nil {
		return pair{}, err
	}
	shortDir, err := l.shared(dulyHistory(ctx, l.history/10))
	if err != nil {
		return pair{}, err
	}
	err = withStore(ctx, longDir, func(long *store) error {
		return withStore(ctx, shortDir, func(short *store) error {
			for i, sh := range shapes() {
				times, err := l.interleave(l.rounds, l.timeShape(ctx, sh, long, l.history), l.timeShape(ctx, sh, short, l.history/10))
				if err != nil {
					return err
				}
				ratio := times.reference / times.duly
				l.say("  = %s: %s µs, against %s µs on a tenth: %s", sh.name, number(times.duly), number(times.reference), ratioText(ratio))
				if i == 0 || ratio < worst.reference/worst.duly {
					worst = times
				}
			}
			return nil
		})
	})
	return worst, err
}

package main

import (
	"cmp"
	"context"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/policy"
)

func newPolicy[E dcb.Payload](name string, react func(E) dcb.Command) *policy.Policy {
	return policy.New(name, policy.Config{Start: policy.FromTheBeginning, OnRejection: policy.Stall},
		policy.On(func(e dcb.Event[E]) dcb.Command { return react(e.Data) }))
}

// policy makes a deposit into each of many new accounts. The reference is spared
// reading the openings, the keys and the bookmark.
func (l *lab) policy(ctx context.Context) (pair, error) {
	openings := dulyFixture(ctx, "openings", l.slowItems, func(i int) dcb.Payload { return opening(accountID(i)) })
	reacting := func(watch stopwatch) (float64, error) {
		welcome := newPolicy("Welcome", func(e opened) dcb.Command { return accountCommand{e.Account, decideDeposit} })
		return l.catchUp(ctx, watch, openings, welcome, typeDeposited, l.slowItems)
	}
	oneByOne := func(watch stopwatch) (perSecond float64, err error) {
		err = l.withCopy(ctx, openings, func(s *store) error {
			return s.withRunningApp(ctx, nil, func(app *duly.App) error {
				took, err := watch(func() (err error) {
					for i := 0; i < l.slowItems && err == nil; i++ {
						err = execute(ctx, app, accountCommand{accountID(i), decideDeposit})
					}
					return err
				})
				perSecond = rate(l.slowItems, took)
				return cmp.Or(err, verify("events", 2*l.slowItems, length(ctx, s)))
			})
		})
		return perSecond, err
	}
	return l.interleave(l.slowRounds, reacting, oneByOne)
}

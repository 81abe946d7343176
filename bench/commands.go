package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/bench/peer"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/readmodel"
)

// A workload returns the next command for a history of the given length. Commands
// carry no idempotency key, since the plain table has none to check.
type workload func(history int) accountCommand

func randomDeposit(history int) accountCommand {
	return accountCommand{accountID(rand.N(history / eventsPerAccount)), func(account string, state ledger) (dcb.Payload, error) {
		if loaded := state.Opened + state.Deposits + state.Withdrawals + state.Frozen; loaded < eventsPerAccount {
			return nil, fmt.Errorf("account %s loaded only %d events", account, loaded)
		}
		return decideDeposit(account, state)
	}}
}

func newAccount(int) accountCommand { return accountCommand{newID(), decideOpening} }

func execute(ctx context.Context, app *duly.App, command dcb.Command) error {
	_, err := app.Execute(ctx, command)
	return err
}

func commands(writers int, next workload) func(*lab, context.Context) (pair, error) {
	return func(l *lab, ctx context.Context) (medians pair, err error) {
		dir, err := l.private(plainHistory(ctx, l.history))
		if err != nil {
			return pair{}, err
		}
		streams, err := peer.OpenStreams(dir)
		if err != nil {
			return pair{}, err
		}
		defer streams.Close()
		plain := l.rateOf(ctx, writers, func() error { return next(l.history).executePlainly(streams) }, streams.Count)
		err = l.withCopy(ctx, dulyHistory(ctx, l.history), func(s *store) error {
			return s.withRunningApp(ctx, nil, func(app *duly.App) error {
				command := func() error { return execute(ctx, app, next(l.history)) }
				medians, err = l.interleave(l.rounds, l.rateOf(ctx, writers, command, length(ctx, s)), plain)
				return err
			})
		})
		return medians, err
	}
}

func (l *lab) rateOf(ctx context.Context, writers int, call func() error, count func() (int, error)) trial {
	return func(watch stopwatch) (float64, error) {
		done, err := l.hammerAndCount(ctx, watch, writers, call, count)
		return done.rate(), err
	}
}

// hot counts by the account's balance, which a lost update would leave short. A
// command that runs out of its default attempts fails the benchmark.
func (l *lab) hot(ctx context.Context) (medians pair, err error) {
	account := accountID(0)
	err = l.withEmptyStore(ctx, func(s *store) error {
		balance := func() (int, error) {
			page, err := s.Read(ctx, dcb.ReadRequest{Query: dcb.Query{{Types: []string{typeDeposited}}}, Backward: true, Limit: 1})
			if err != nil || len(page.Records) == 0 {
				return 0, err
			}
			last, err := dcb.Decode[deposited](page.Records[0])
			return int(last.Data.Balance), err
		}
		return s.withRunningApp(ctx, nil, func(app *duly.App) error {
			command := func() error { return execute(ctx, app, topUp(account)) }
			medians, err = l.interleave(l.rounds, l.rateOf(ctx, crowd, command, balance), l.rateOf(ctx, 1, command, balance))
			return err
		})
	})
	return medians, err
}

// idle has one writer, so that each append is a commit that could wake them all.
func (l *lab) idle(ctx context.Context) (pair, error) {
	beside := func(processors int) trial {
		return func(watch stopwatch) (perSecond float64, err error) {
			err = l.withEmptyStore(ctx, func(s *store) error {
				return s.withRunningApp(ctx, jobProcessors(processors), func(app *duly.App) error {
					if err := awaitRunning(ctx, app); err != nil {
						return err
					}
					command := func() error { return execute(ctx, app, dcb.Raise(opening(newID()))) }
					perSecond, err = l.rateOf(ctx, 1, command, length(ctx, s))(watch)
					return err
				})
			})
			return perSecond, err
		}
	}
	return l.interleave(l.rounds, beside(100), beside(0))
}

// jobProcessors returns automations, policies and read models that ignore accounts.
func jobProcessors(count int) []duly.Component {
	components := make([]duly.Component, count)
	for i := range components {
		switch name := fmt.Sprint("Idle", i); i % 3 {
		case 0:
			components[i] = newJobs(name, finishJob)
		case 1:
			components[i] = newPolicy(name, func(e jobDone) dcb.Command { return topUp(e.Job) })
		default:
			components[i] = readmodel.NewPublishing(name, dcb.NewFold(on(func(done *int, _ jobDone) { *done++ })))
		}
	}
	return components
}

func awaitRunning(ctx context.Context, app *duly.App) error {
	return poll(ctx, "the processors to run", func() (bool, error) {
		statuses, err := app.Statuses(ctx)
		for _, status := range statuses {
			if status.State != ops.StateRunning {
				return false, nil
			}
		}
		return true, err
	})
}

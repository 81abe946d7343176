package main

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/bench/peer"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/readmodel"
)

// replay decodes every event into one ledger on both sides, so that the time is
// that of reading and decoding, and not of some state's container.
func (l *lab) replay(ctx context.Context) (pair, error) {
	return l.interleave(l.slowRounds,
		func(watch stopwatch) (float64, error) { return l.replayDuly(ctx, watch, l.history) },
		func(watch stopwatch) (float64, error) { return l.replayPlainly(ctx, watch) })
}

func (l *lab) replayDuly(ctx context.Context, watch stopwatch, events int) (perSecond float64, err error) {
	dir, err := l.shared(dulyHistory(ctx, events))
	if err != nil {
		return 0, err
	}
	model := readmodel.NewPublishing("Ledger", ledgerFold)
	err = withStore(ctx, dir, func(s *store) error {
		return s.withApp(ctx, []duly.Component{model}, func(app *duly.App) error {
			var state ledger
			took, err := watch(func() (err error) {
				err = app.Start(ctx)
				if err == nil {
					state, err = model.Latest(ctx)
				}
				return err
			})
			perSecond = rate(events, took)
			return cmp.Or(err, same("the ledger", state, historyLedger(events)))
		})
	})
	return perSecond, err
}

func (l *lab) replayPlainly(ctx context.Context, watch stopwatch) (float64, error) {
	dir, err := l.shared(plainHistory(ctx, l.history))
	if err != nil {
		return 0, err
	}
	streams, err := peer.OpenStreams(dir)
	if err != nil {
		return 0, err
	}
	defer streams.Close()
	var state ledger
	took, err := watch(func() error {
		_, err := streams.Replay(state.visit)
		return err
	})
	return rate(l.history, took), cmp.Or(err, same("the ledger", state, historyLedger(l.history)))
}

// restart starts an app whose state grows with the history, as a real one's does:
// the balance of every account, and a to-do list that each has passed through.
func (l *lab) restart(ctx context.Context) (pair, error) {
	dir, err := l.shared(dulyHistory(ctx, l.history))
	if err != nil {
		return pair{}, err
	}
	snapshots, err := l.takeSnapshots(ctx, dir, l.history)
	if err != nil {
		return pair{}, err
	}
	with := func(snapshots readmodel.Snapshots) trial {
		return func(watch stopwatch) (float64, error) {
			start, err := startUp(ctx, watch, dir, l.history, snapshots)
			return millis(start.took), err
		}
	}
	return l.interleave(l.slowRounds, with(snapshots), with(readmodel.Snapshots{}))
}

func (l *lab) takeSnapshots(ctx context.Context, dir string, history int) (readmodel.Snapshots, error) {
	folder, err := l.folder()
	if err != nil {
		return readmodel.Snapshots{}, err
	}
	b := newBank(readmodel.Snapshots{Dir: folder, Version: 1})
	return b.balances.Snapshots, withStore(ctx, dir, func(s *store) error {
		return s.withApp(ctx, b.components(), func(app *duly.App) error { return b.start(ctx, s, app, history) })
	})
}

type startup struct {
	took time.Duration
	// heap is what the started app holds.
	heap float64
}

// startUp times from opening the file until both models have read to the head.
func startUp(ctx context.Context, watch stopwatch, dir string, history int, snapshots readmodel.Snapshots) (start startup, err error) {
	b, before := newBank(snapshots), settledHeap()
	opening := time.Now()
	err = withStore(ctx, dir, func(s *store) error {
		return s.withApp(ctx, b.components(), func(app *duly.App) error {
			opened := time.Since(opening)
			took, err := watch(func() error { return b.start(ctx, s, app, history) })
			start = startup{opened + took, settledHeap() - before}
			return err
		})
	})
	var cents int64
	state, head := b.balances.State()
	for _, balance := range state.All() {
		cents += balance
	}
	commands := int64(head) - int64(history)
	err = cmp.Or(err, same("the sum of the balances", cents, historyLedger(history).Cents+commands*commandCents))
	if snapshots.Dir != "" {
		err = cmp.Or(err, same("openings folded in spite of snapshots", b.folded.Load(), 0))
	}
	return start, err
}

type balances = readmodel.Map[string, int64]

type bank struct {
	balances *readmodel.Publishing[balances]
	// unused lists the accounts that have had no withdrawal.
	unused *jobList
	folded atomic.Int64
}

func newBank(snapshots readmodel.Snapshots) *bank {
	b := &bank{}
	move := func(m *balances, e movement) { m.Update(e.Account, func(cents *int64) { *cents += e.Cents }) }
	b.balances = readmodel.NewPublishing("Balances", dcb.NewFold(
		on(func(m *balances, e opened) { b.folded.Add(1); m.Set(e.Account, 0) }),
		on(func(m *balances, e deposited) { move(m, e.movement) }),
		on(func(m *balances, e withdrawn) { move(m, e.movement) }),
	))
	b.unused = automation.NewTodoList("Unused", dcb.NewFold(
		on(func(q *jobQueue, e opened) { b.folded.Add(1); q.Add(e.Account, struct{}{}) }),
		on(func(q *jobQueue, e withdrawn) { q.Remove(e.Account) }),
	))
	b.balances.Snapshots, b.unused.Snapshots = snapshots, snapshots
	return b
}

func (b *bank) components() []duly.Component { return []duly.Component{b.balances, b.unused} }

func (b *bank) start(ctx context.Context, s *store, app *duly.App, history int) error {
	if err := app.Start(ctx); err != nil {
		return err
	}
	state, err := b.balances.Latest(ctx)
	if err != nil {
		return err
	}
	return cmp.Or(
		same("accounts", state.Len(), history/eventsPerAccount),
		verify("unused accounts", frozenAccounts, func() (int, error) { return backlog(ctx, s, b.unused) }),
	)
}

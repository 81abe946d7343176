package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/leader/cluster/internal/rpc"
)

// A write is one call of Append.
type write struct {
	encoded []byte

	done    chan struct{} // closed once results and err are set
	results []dcb.Result
	err     error

	// Guarded by proposer.mu.
	sent      bool // it may be in the log
	abandoned bool // its caller has gone
}

// A proposer gets a node's writes into the log. Those that wait share an entry,
// and one entry is under way at a time. Their ids therefore rise, and the last
// id of each node is all that the cluster needs to know a repeat.
type proposer struct {
	node    *Node
	last    eventlog.WriteID // of the newest entry; only run's goroutine uses it
	arrived signal           // the queue has grown

	mu    sync.Mutex
	queue []*write // not yet sent
}

func (p *proposer) enqueue(w *write) {
	p.mu.Lock()
	p.queue = append(p.queue, w)
	p.mu.Unlock()
	p.arrived.notify()
}

// abandon reports whether the write may be stored all the same.
func (p *proposer) abandon(w *write) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.abandoned = true
	p.queue = slices.DeleteFunc(p.queue, func(queued *write) bool { return queued == w })
	return w.sent
}

func (p *proposer) run(ctx context.Context) {
	n := p.node
	for ctx.Err() == nil {
		current, arrived := n.leaderView.Load(), p.arrived.next()
		var batch []*write
		if current.leader.ID != "" {
			batch = p.take()
		}
		if batch == nil {
			select {
			case <-arrived:
			case <-current.ctx.Done():
			case <-ctx.Done():
			}
			continue
		}
		refused := p.propose(ctx, batch)
		if refused {
			p.putBack(batch)
			sleep(ctx, current.ctx.Done(), n.config.keepaliveInterval()/2)
		}
	}
}

func (p *proposer) take() []*write {
	p.mu.Lock()
	defer p.mu.Unlock()
	var batch []*write
	size := 0
	for _, w := range p.queue {
		size += len(w.encoded)
		if batch != nil && size > batchBytes {
			break
		}
		w.sent = true
		batch = append(batch, w)
	}
	p.queue = slices.Delete(p.queue, 0, len(batch))
	return batch
}

func (p *proposer) putBack(batch []*write) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range batch {
		w.sent = false
	}
	p.queue = append(slices.DeleteFunc(batch, func(w *write) bool { return w.abandoned }), p.queue...)
}

func (p *proposer) awaited(batch []*write) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(batch, func(w *write) bool { return !w.abandoned })
}

// propose sends the batch, and sends it again unchanged, until this node has
// applied it or its callers have gone. refused says that it is not in the log.
func (p *proposer) propose(ctx context.Context, batch []*write) (refused bool) {
	n := p.node
	appends := make([][]byte, len(batch))
	for i, w := range batch {
		appends[i] = w.encoded
	}
	p.last.Sequence++
	entry := encodeEntry(p.last, nil, appends)
	applied := n.machine.awaitEntry(p.last)

	// An attempt outlives the batch when the commit overtakes its answer.
	answers := make(chan error, 1)
	attempt := func() {
		n.raftTasks.spawn(func() {
			_, err := askLeader(n.raftTasks.ctx, n, writeRoute, n.handleWrite, entry, len(entry))
			answers <- err
		})
	}
	attempt()
	ticks := time.NewTicker(n.config.keepaliveInterval() / 2)
	defer ticks.Stop()
	for first, failed := true, false; ; {
		select {
		case outcomes := <-applied:
			finish(batch, outcomes)
			return false
		case err := <-answers:
			if first && rpc.IsRefusal(err) {
				return true
			}
			first, failed = false, err != nil
		case <-ticks.C:
			if !p.awaited(batch) {
				return false
			}
			if failed {
				failed = false
				attempt()
			}
		case <-ctx.Done():
			return false
		}
	}
}

func finish(batch []*write, outcomes []eventlog.Outcome) {
	for i, w := range batch {
		if outcomes != nil {
			w.results, w.err = outcomes[i].Results, outcomes[i].Refusal
		} else {
			w.err = fmt.Errorf("%w: the node fell behind and was restored from a copy meanwhile", dcb.ErrOutcomeUnknown)
		}
		close(w.done)
	}
}

//go:build linux

package torture

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	clientCount = 4
	// commandsPerAccount are sent by all clients at once, so that they conflict.
	commandsPerAccount = 60
	// maxBacklog keeps the clients from outrunning the processors.
	maxBacklog = 25
)

// clients send commands, each again and again until its answer is definite.
type clients struct {
	run *run

	// These are atomic, since each client has a goroutine of its own.

	// serial numbers the commands. answered and resent count answers and repeated
	// sends, and busy the clients that have not ended.
	serial, answered, resent, busy atomic.Int64
	// ending tells the clients to begin no more commands.
	ending atomic.Bool

	// mu guards the rest.
	mu sync.Mutex
	// receipts holds each command with its answer.
	receipts []receipt
	// newest is the highest position that was acknowledged.
	newest int64
	// awaited are the transfers and orders that a gateway should hear of.
	awaited []topic
}

type receipt struct {
	Request
	Reply
	// doubtful says that some try ended without word of its outcome.
	doubtful bool
	// mayHaveStored holds the hosts that did not always say that they stored nothing.
	mayHaveStored map[string]bool
}

func startClients(r *run, seed uint64) *clients {
	c := &clients{run: r}
	for i := range uint64(clientCount) {
		c.busy.Add(1)
		background(r.t, func(ctx context.Context) {
			defer c.busy.Add(-1)
			random := rand.New(rand.NewPCG(seed, i+1))
			for !c.ending.Load() && rest(ctx, time.Duration(random.IntN(20))*time.Millisecond) {
				c.send(ctx, c.invent(random), random.IntN(len(r.hosts)))
			}
		})
	}
	return c
}

func (c *clients) finish() error {
	c.ending.Store(true)
	if c.busy.Load() > 0 {
		return errors.New("a command has no definite answer")
	}
	return nil
}

func (c *clients) invent(random *rand.Rand) Request {
	n := c.serial.Add(1)
	r := Request{
		Key: fmt.Sprint("k", n), Subject: fmt.Sprint("a", n/commandsPerAccount), Object: fmt.Sprint("x", n),
		Cents: 1 + random.Int64N(1000), AskHead: random.IntN(4) == 0,
	}
	switch roll, age := random.IntN(20), n%commandsPerAccount; {
	case age < 4:
		r.Kind = "open"
	case age >= commandsPerAccount-2:
		r.Kind = "freeze"
	case roll < 5:
		r.Kind = "deposit"
	case roll < 8 || c.backlog() > maxBacklog && random.IntN(8) > 0:
		r.Kind = "card"
	case roll < 15:
		r.Kind = "transfer"
	case roll < 18:
		r.Kind, r.Subject, r.Cents = "order", fmt.Sprint("o", n), n
	case roll < 19:
		r.Kind, r.Subject = "reserve", fmt.Sprint("o", n-random.Int64N(5))
	default:
		r.Kind = "register"
	}
	return r
}

func (c *clients) backlog() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	latest := c.awaited[max(0, len(c.awaited)-4*maxBacklog):]
	return len(latest) - c.run.world.known(latest)
}

func (c *clients) send(ctx context.Context, request Request, first int) {
	c.mu.Lock()
	newest := c.newest
	c.mu.Unlock()
	r := receipt{Request: request, mayHaveStored: map[string]bool{}}
	// Impatient at first, so that a resend races the try before it.
	for try := 0; try < 10_000; try++ {
		h := c.run.hosts[(first+try)%len(c.run.hosts)]
		brief, cancel := context.WithTimeout(ctx, min(time.Duration(try+1)*250*time.Millisecond, 5*time.Second))
		reply, err := ask[Reply](brief, h, "execute", request)
		cancel()
		r.mayHaveStored[h.name] = r.mayHaveStored[h.name] || !errors.Is(err, errNotStored)
		if err == nil {
			c.run.verdict.require(!request.AskHead || int64(reply.Head) >= newest, nothingLost,
				"%s gave head %d after %d was acknowledged", h.name, reply.Head, newest)
			r.Reply = reply
			c.keep(r)
			return
		}
		r.doubtful = r.doubtful || !errors.Is(err, errNotStored)
		c.resent.Add(1)
		if try%50 == 49 {
			c.run.journal.Printf("try %d of %s: %v", try+1, request.Key, err)
		}
		if !rest(ctx, 15*time.Millisecond) {
			return
		}
	}
	c.run.verdict.require(false, nothingLost, "%s never got an answer", request.Key)
}

func (c *clients) keep(r receipt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.receipts = append(c.receipts, r)
	c.answered.Add(1)
	for _, event := range r.Events {
		c.newest = max(c.newest, int64(event.Position))
		switch r.Kind {
		case "transfer":
			c.awaited = append(c.awaited, topic{Transfers, r.Object})
		case "order":
			c.awaited = append(c.awaited, topic{Charges, r.Subject})
		}
	}
}

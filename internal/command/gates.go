package command

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly/dcb"
)

// gatePatience bounds the wait for a turn. Conditions keep appends correct, so
// a command that is slow, or executes another, need not hold the rest for ever.
const gatePatience = 2 * time.Second

// gates make the commands of a contended boundary take turns, where they would
// otherwise all decide at once and all but one conflict. A gate exists only
// from a conflict until its queue is empty, so other commands never wait.
type gates struct {
	open   atomic.Int64
	mu     sync.Mutex
	byName map[string]*gate
}

type gate struct {
	name  string
	token chan struct{}
	users int
	// loaded is what those who have queued here decide on.
	loaded dcb.Query
}

// A gatePlace is a command's place in the gates of its boundary.
type gatePlace struct {
	gates  *gates
	joined []*gate
	held   int
	// items counts those of the boundary that it was taken for.
	items int
}

// gateName leaves out the types of an entity, so that all of its commands meet.
func gateName(item dcb.QueryItem) string {
	if len(item.Tags) == 0 {
		return strings.Join(item.Types, "\x00")
	}
	var name strings.Builder
	for _, tag := range item.Tags {
		name.WriteString(string(tag) + "\x00")
	}
	return name.String()
}

// contended returns the items of a request's boundary at which others queue, and
// whose decisions its events would spoil. Those that only read an item, such as
// a shared rate, would otherwise keep its gate open for as long as they come.
func (g *gates) contended(request *dcb.AppendRequest) (items dcb.Query) {
	if g.open.Load() == 0 || request.Condition == nil {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, item := range request.Condition.Query {
		queue := g.byName[gateName(item)]
		spoils := func(event dcb.Record) bool { return queue.loaded.Matches(event.Envelope) }
		if queue != nil && slices.ContainsFunc(request.Events, spoils) {
			items = append(items, item)
		}
	}
	return items
}

// enter returns when it is the caller's turn, or no longer worth waiting for.
func (g *gates) enter(ctx context.Context, items dcb.Query) *gatePlace {
	t := &gatePlace{gates: g, joined: g.join(items), items: len(items)}
	patience := time.NewTimer(gatePatience)
	defer patience.Stop()
	for _, next := range t.joined {
		select {
		case next.token <- struct{}{}:
			t.held++
		case <-patience.C:
			return t
		case <-ctx.Done():
			return t
		}
	}
	return t
}

// join returns gates in the order of their names, so that two commands never wait for each other.
func (g *gates) join(items dcb.Query) (joined []*gate) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byName == nil {
		g.byName = map[string]*gate{}
	}
	for _, item := range items {
		name := gateName(item)
		if g.byName[name] == nil {
			g.byName[name] = &gate{name: name, token: make(chan struct{}, 1)}
		}
		queue := g.byName[name]
		if !slices.ContainsFunc(queue.loaded, func(known dcb.QueryItem) bool {
			return known.Stream == item.Stream && slices.Equal(known.Types, item.Types)
		}) {
			queue.loaded = append(queue.loaded, item)
		}
		if !slices.Contains(joined, queue) {
			queue.users++
			joined = append(joined, queue)
		}
	}
	g.open.Store(int64(len(g.byName)))
	slices.SortFunc(joined, func(a, b *gate) int { return strings.Compare(a.name, b.name) })
	return joined
}

func (t *gatePlace) leave() {
	if t == nil {
		return
	}
	g := t.gates
	g.mu.Lock()
	defer g.mu.Unlock()
	for i, joined := range t.joined {
		if i < t.held {
			<-joined.token
		}
		joined.users--
		if joined.users == 0 {
			delete(g.byName, joined.name)
		}
	}
	g.open.Store(int64(len(g.byName)))
}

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
}

// A turn is a command's place in the gates of its boundary.
type turn struct {
	gates  *gates
	joined []*gate
	held   int
}

// gateNames are sorted, so that two commands never wait for each other.
func gateNames(boundary *dcb.Condition) []string {
	if boundary == nil {
		return nil
	}
	names := make([]string, len(boundary.Query))
	for i, item := range boundary.Query {
		var name strings.Builder
		for _, tag := range item.Tags {
			name.WriteString(string(tag) + "\x00")
		}
		if len(item.Tags) == 0 {
			name.WriteString(strings.Join(item.Types, "\x00"))
		}
		names[i] = name.String()
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (g *gates) contended(boundary *dcb.Condition) bool {
	if g.open.Load() == 0 {
		return false
	}
	names := gateNames(boundary)
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.ContainsFunc(names, func(name string) bool { return g.byName[name] != nil })
}

// enter returns when it is the caller's turn, or no longer worth waiting for.
func (g *gates) enter(ctx context.Context, boundary *dcb.Condition) *turn {
	t := &turn{gates: g, joined: g.join(gateNames(boundary))}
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

func (g *gates) join(names []string) []*gate {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byName == nil {
		g.byName = map[string]*gate{}
	}
	joined := make([]*gate, len(names))
	for i, name := range names {
		if g.byName[name] == nil {
			g.byName[name] = &gate{name: name, token: make(chan struct{}, 1)}
		}
		joined[i] = g.byName[name]
		joined[i].users++
	}
	g.open.Store(int64(len(g.byName)))
	return joined
}

func (t *turn) leave() {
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
		if joined.users--; joined.users == 0 {
			delete(g.byName, joined.name)
		}
	}
	g.open.Store(int64(len(g.byName)))
}

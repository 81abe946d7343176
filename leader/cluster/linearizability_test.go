package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/duly-go/duly/dcb"
)

const (
	boundaries = 3
	modelKeys  = 200
)

// A call is a Head, or an append of one event to a boundary.
type call struct {
	id       string
	head     bool
	boundary int
	// after is the position of its condition, and key its key; negative for none.
	after dcb.Position
	key   int
}

type verdict struct {
	position            dcb.Position
	conflict, duplicate bool
}

type modelLog struct {
	head dcb.Position
	last [boundaries]dcb.Position
	keys [modelKeys]int32
}

func (m modelLog) step(c call) (verdict, modelLog) {
	switch {
	case c.head:
		return verdict{position: m.head}, m
	case c.key >= 0 && m.keys[c.key] > 0:
		return verdict{position: dcb.Position(m.keys[c.key]), duplicate: true}, m
	case c.after >= 0 && m.last[c.boundary] > c.after:
		return verdict{conflict: true}, m
	}
	m.head++
	m.last[c.boundary] = m.head
	if c.key >= 0 {
		m.keys[c.key] = int32(m.head)
	}
	return verdict{position: m.head}, m
}

func (c call) run(ctx context.Context, n *Node) (verdict, error) {
	if c.head {
		head, err := n.Head(ctx)
		return verdict{position: head}, err
	}
	tag := dcb.Tag("boundary:" + strconv.Itoa(c.boundary))
	request := note(c.id, tag)
	if c.after >= 0 {
		request.Condition = &dcb.Condition{Query: dcb.Query{{Tags: []dcb.Tag{tag}}}, After: c.after}
	}
	if c.key >= 0 {
		request.Key = strconv.Itoa(c.key)
	}
	results, err := n.Append(ctx, request)
	if errors.Is(err, dcb.ErrConflict) {
		return verdict{conflict: true}, nil
	} else if err != nil {
		return verdict{}, err
	}
	return verdict{position: results[0].Position, duplicate: results[0].Duplicate}, nil
}

// A history is what concurrent clients saw.
type history struct {
	clock, answered atomic.Int64

	mu sync.Mutex
	// certain calls have their verdict, and doubtful ones may have been stored.
	certain, doubtful []porcupine.Operation
}

func (h *history) client(ctx context.Context, f *fleet, node string, patience time.Duration, random *rand.Rand) {
	var seen dcb.Position
	for pause := time.Duration(0); sleep(ctx, nil, pause); pause = time.Duration(random.IntN(40)) * time.Millisecond {
		n := f.node(node)
		if n == nil {
			continue
		}
		began := h.clock.Add(1)
		c := call{id: fmt.Sprint("call ", began), head: random.IntN(4) == 0, boundary: random.IntN(boundaries), after: -1, key: -1}
		if random.IntN(2) == 0 {
			c.after = seen
		}
		if random.IntN(2) == 0 {
			c.key = (int(seen)/3 + random.IntN(2)) % modelKeys
		}
		bounded, cancel := context.WithTimeout(ctx, patience)
		got, err := c.run(bounded, n)
		cancel()
		operation := porcupine.Operation{Input: c, Call: began, Output: got, Return: h.clock.Add(1)}
		h.mu.Lock()
		switch {
		case err == nil:
			h.certain = append(h.certain, operation)
			h.answered.Add(1)
			seen = max(seen, got.position)
		case errors.Is(err, dcb.ErrOutcomeUnknown):
			h.doubtful = append(h.doubtful, operation)
		case !errors.Is(err, dcb.ErrUnavailable) && !errors.Is(err, dcb.ErrClosed):
			f.Errorf("%s on node %s: %v", c.id, node, err)
		}
		h.mu.Unlock()
	}
}

// check also holds the history against the log: every event is that of one
// call, which was told so or left in doubt.
func (h *history) check(t *testing.T, log []dcb.Record) {
	stored := map[string]dcb.Position{}
	for _, record := range log {
		id, _ := strconv.Unquote(string(record.Data))
		if stored[id] > 0 {
			t.Fatalf("%s was stored at both %d and %d", id, stored[id], record.Position)
		}
		stored[id] = record.Position
	}
	operations := h.certain
	for _, operation := range h.doubtful {
		if position := stored[operation.Input.(call).id]; position > 0 {
			operation.Output, operation.Return = verdict{position: position}, math.MaxInt64
			operations = append(operations, operation)
		}
	}
	var conflicts, duplicates int
	for _, operation := range operations {
		switch c, got := operation.Input.(call), operation.Output.(verdict); {
		case got.conflict:
			conflicts++
		case got.duplicate:
			duplicates++
		case !c.head && stored[c.id] != got.position:
			t.Fatalf("%s was acknowledged at %d, and the log has it at %d", c.id, got.position, stored[c.id])
		default:
			delete(stored, c.id)
		}
	}
	wantEqual(t, "the events of calls that were told they had failed", stored, map[string]dcb.Position{})
	t.Logf("%d calls: %d events, %d conflicts, %d duplicates, %d in doubt",
		len(operations), len(log), conflicts, duplicates, len(h.doubtful))
	if conflicts == 0 || duplicates == 0 {
		t.Error("the clients never raced")
	}
	model := porcupine.Model{
		Init: func() any { return modelLog{} },
		Step: func(state, input, output any) (bool, any) {
			want, next := state.(modelLog).step(input.(call))
			return want == output.(verdict), next
		},
	}
	wantEqual(t, "linearizability", porcupine.CheckOperationsTimeout(model, operations, hangTimeout), porcupine.Ok)
}

// Each fault leaves some clients able to go on, and returns its repair, if the
// network's healing is not all.
func faults(f *fleet, disks *logDisks) []func(victim string) func() {
	each := func(damage func(victim, other string)) func(string) func() {
		return func(victim string) func() {
			for _, other := range f.others(victim) {
				damage(victim, other)
			}
			return nil
		}
	}
	return []func(string) func(){
		func(victim string) func() { f.isolate(victim); return nil },
		each(func(victim, other string) { f.network.hold(victim, other) }),
		each(func(victim, other string) { f.network.hold(other, victim) }),
		each(func(victim, other string) { f.network.firewall(victim, other) }),
		func(victim string) func() { f.network.hold(victim, f.others(victim)[0]); return nil },
		func(string) func() { f.network.loseReplies(0.2); return nil },
		func(victim string) func() { f.isolate(victim); return disks.damage(f, victim, errHang) },
		func(victim string) func() { f.kill(victim); return func() { f.start(victim) } },
		func(victim string) func() { f.close(victim); return func() { f.start(victim) } },
	}
}

func TestAppendsAndHeadsAreLinearizableUnderFaults(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			disks, h, random := &logDisks{}, &history{}, rand.New(rand.NewPCG(seed, 0))
			f := startFleet(t, disks.option, compactAfter(64))
			ctx, stop := context.WithCancel(f.ctx)
			var clients sync.WaitGroup
			defer clients.Wait()
			defer stop()
			for _, node := range f.names() {
				for _, patience := range []time.Duration{300 * time.Millisecond, 2 * time.Second, hangTimeout} {
					own := rand.New(rand.NewPCG(seed, random.Uint64()))
					clients.Go(func() { h.client(ctx, f, node, patience, own) })
				}
			}
			progress := func(calls int64) {
				target := h.answered.Load() + calls
				f.await("the clients make progress", func() bool { return h.answered.Load() >= target })
			}
			all := faults(f, disks)
			for _, i := range random.Perm(len(all)) {
				victim := f.leader()
				if (uint64(i)+seed)%4 == 0 {
					victim = f.others(victim)[random.IntN(2)]
				}
				repair := all[i](victim)
				progress(50)
				f.network.heal()
				if repair != nil {
					repair()
				}
				progress(10)
			}
			stop()
			clients.Wait()
			// Nothing that a node has given up on can land after its next write.
			for _, node := range f.names() {
				f.append(node, dcb.AppendRequest{})
			}
			h.check(t, f.commonLog())
		})
	}
}

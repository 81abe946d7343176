package itemloop

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
)

var errDown = errors.New("down")

// A job is a test's entry. Its value is its lane.
type job struct {
	item  Item[int, string]
	place Place
}

func (j *job) Place() Place                { return j.place }
func (j *job) Listed() Listed[int, string] { return Listed[int, string]{Item: j.item} }

type jobs = Queue[int, string, *job]

// A wait is what the model remembers of an item that is still due after its call.
type wait struct {
	until      time.Time
	failures   int
	keepsPlace bool
}

// A world drives a core, beside a model that knows only slices and maps.
type world struct {
	t      *testing.T
	random *rand.Rand
	rules  rules
	order  Order
	lanes  int
	asked  bool

	now      time.Time
	position dcb.Position
	queue    jobs
	added    uint64

	core    *core[int, string]
	list    List[int, string]
	anew    bool
	running []*claim[int, string]
	ended   []*claim[int, string]
	waits   map[int]wait
	calls   int
}

func (w *world) restart() {
	w.core = &core[int, string]{rules: w.rules}
	if w.core.Order = w.order; w.lanes > 0 {
		w.core.laneOf = func(l *Listed[int, string]) string { return l.Value }
	}
	w.running, w.ended, w.waits = nil, nil, map[int]wait{}
	w.list = OverQueue(func(context.Context, dcb.Position) (*jobs, dcb.Position, error) {
		return new(w.queue.Clone()), w.position, nil
	})
	if w.asked {
		w.list = Asking(func(_ context.Context, _ dcb.Position, now time.Time, limit int) (Front[int, string], error) {
			front := Front[int, string]{Position: w.position, Next: w.queue.NextDue(now)}
			for j := range w.queue.Due(now, false) {
				if len(front.Items) < limit {
					front.Items = append(front.Items, j.item)
				}
			}
			return front, nil
		})
	}
}

func (w *world) soon() time.Time { return w.now.Add(time.Duration(1+w.random.IntN(20)) * time.Second) }

func (w *world) add(id int, due time.Time) {
	if _, listed := w.queue.Get(id); listed {
		return
	}
	w.added++
	w.position++
	item := Item[int, string]{
		ID:       id,
		Value:    strconv.Itoa(id % max(w.lanes, 1)),
		Event:    dcb.EventID(fmt.Sprint(w.added)),
		Position: w.position,
		DueAt:    due,
	}
	w.queue.Put(id, &job{item, PlaceAt(w.added, due)})
}

func (w *world) remove(id int) {
	w.position++
	w.queue.Remove(id)
	delete(w.waits, id)
}

func (w *world) put(id int, due time.Time) {
	if old, listed := w.queue.Get(id); listed && !old.item.DueAt.Equal(due) {
		w.position++
		j := job{old.item, PlaceAt(old.place.Sequence, due)}
		j.item.DueAt, j.item.Position = due, w.position
		w.queue.Put(id, &j)
		delete(w.waits, id)
	}
}

// end lets a running claim end. Without faults every item is handled and leaves.
func (w *world) end(faults bool) {
	i := w.random.IntN(len(w.running))
	c := w.running[i]
	w.running, w.ended = slices.Delete(w.running, i, i+1), append(w.ended, c)
	for i, item := range c.items {
		roll := 0
		if w.calls++; faults {
			roll = w.random.IntN(12)
		}
		switch r := &c.results[i]; roll {
		case 1:
			*r = result{ended: failed, err: errDown, action: RetryItem}
			return
		case 2:
			*r = result{ended: failed, err: errDown, action: Continue}
		case 3:
			r.ended = handled
		case 4:
			r.ended = handled
			w.put(item.ID, w.soon())
		case 5:
			return // interrupted
		default:
			r.ended = handled
			if j, listed := w.queue.Get(item.ID); listed && j.item.Event == item.Event {
				w.remove(item.ID)
			}
		}
	}
}

// settleModel notes the waits that the ended claims earn.
func (w *world) settleModel() {
	for _, c := range w.ended {
		if c.epoch != w.core.epoch {
			for _, item := range c.items {
				delete(w.waits, item.ID)
			}
			continue
		}
		for i, item := range c.items {
			j, listed := w.queue.Get(item.ID)
			switch r := c.results[i]; {
			case !listed || j.item.Event != item.Event || j.item.DueAt.After(c.picked) || r.ended == notTried:
			case w.isOutOfSight(item.ID):
				delete(w.waits, item.ID)
			case r.ended == handled:
				w.waits[item.ID] = wait{until: w.now.Add(w.rules.stayDelay)}
			case r.action == RetryItem && w.rules.sequential:
				delete(w.waits, item.ID)
			default:
				failures := w.waits[item.ID].failures + 1
				w.waits[item.ID] = wait{w.now.Add(w.rules.backoff(failures, nil)), failures, r.action == RetryItem}
			}
		}
	}
}

// isOutOfSight reports an item that others have pushed from the front of an asked
// list. The core takes it to be gone, which costs it only its wait.
func (w *world) isOutOfSight(id int) bool {
	_, shown := w.core.view.get(id)
	return !shown && w.core.view.partial
}

// step is the loop's step, with every pick checked against the model.
func (w *world) step() {
	c := w.core
	for limit := max(c.batchSize, c.free()) + len(c.nodes); ; limit *= 2 {
		v, _ := w.list.read(w.t.Context(), reading{now: w.now, limit: limit, anew: w.anew, deferred: c.Strict})
		c.update(v, w.now)
		if w.anew = false; len(w.ended) > 0 {
			w.settleModel()
			_, _ = c.settle(w.ended, 0, w.now)
			w.ended = nil
		}
		for picked := c.pick(w.now); picked != nil; picked = c.pick(w.now) {
			w.check(picked)
			w.running = append(w.running, picked)
		}
		if !c.lacksItems(w.now) {
			break
		}
	}
	p := c.pause(w.now)
	if p.delay <= 0 {
		w.t.Fatalf("nothing is picked, yet the pause is %s", p.delay)
	}
	if len(w.running) < w.rules.workers && !p.hold && !c.outage.probes() {
		for j := range w.queue.Due(w.now, false) {
			if w.whyNot(j.item, nil) == "" {
				w.t.Fatalf("a worker is free, and item %d could begin", j.item.ID)
			}
		}
	}
}

func (w *world) check(picked *claim[int, string]) {
	if len(w.running) >= w.rules.workers || len(picked.items) > w.rules.batchSize {
		w.t.Fatalf("a batch of %d begins beside %d others", len(picked.items), len(w.running))
	}
	var before []int
	for _, item := range picked.items {
		if why := w.whyNot(item, before); why != "" {
			w.t.Fatalf("item %d begins although %s", item.ID, why)
		}
		if w.lanes > 0 && item.Value != picked.items[0].Value {
			w.t.Fatalf("one batch holds lanes %s and %s", item.Value, picked.items[0].Value)
		}
		before = append(before, item.ID)
	}
}

// whyNot says why the model does not let an item begin after those in its batch.
func (w *world) whyNot(item Item[int, string], batch []int) string {
	j, listed := w.queue.Get(item.ID)
	switch {
	case !listed || j.item.Event != item.Event:
		return "it was removed"
	case j.item.DueAt.After(w.now):
		return "it is deferred"
	case w.waits[item.ID].until.After(w.now):
		return "it waits for its retry"
	}
	for _, c := range w.running {
		if slices.ContainsFunc(c.items, func(other Item[int, string]) bool { return other.ID == item.ID }) {
			return "it is in a call"
		}
		if w.lanes > 0 && c.items[0].Value == item.Value {
			return "its lane is in a call"
		}
	}
	if w.lanes == 0 && !w.rules.sequential {
		return ""
	}
	return w.whyNotInLane(j, batch)
}

// whyNotInLane goes by the share of the list that a sequential loop would have.
func (w *world) whyNotInLane(j *job, batch []int) string {
	var share jobs
	for id, other := range w.queue.All() {
		if other.item.Value != j.item.Value || slices.Contains(batch, id) {
			continue
		}
		wait, waits := w.waits[id]
		switch {
		case w.order.Strict && other.place.Sequence < j.place.Sequence:
			return fmt.Sprintf("item %d of its lane is still open", id)
		case w.order.Strict:
		case wait.keepsPlace && wait.until.After(w.now):
			return fmt.Sprintf("item %d holds its lane", id)
		case !waits || wait.keepsPlace || w.asked && !other.item.DueAt.IsZero():
			share.Put(id, other)
		}
	}
	if wait, waits := w.waits[j.item.ID]; w.order.Strict || waits && !wait.keepsPlace {
		return "" // it has given up its place
	}
	return w.whoComesFirst(j, &share)
}

func (w *world) whoComesFirst(j *job, share *jobs) string {
	due := share.Due(w.now, false)
	if w.asked {
		due = w.queue.Due(w.now, false) // the list's own order counts
	}
	for first := range due {
		id := first.item.ID
		if _, shared := share.Get(id); !shared || w.waits[id] != (wait{}) && !w.waits[id].keepsPlace {
			continue
		}
		if id != j.item.ID {
			return fmt.Sprintf("item %d of its lane comes first", id)
		}
		break
	}
	return ""
}

func (w *world) disturb() {
	id := w.random.IntN(40)
	switch roll := w.random.IntN(100); {
	case roll < 25:
		w.add(id, time.Time{})
	case roll < 30:
		w.add(id, w.soon())
	case roll < 35:
		w.remove(id)
	case roll < 38:
		w.put(id, w.soon())
	case roll < 50:
		w.now = w.now.Add(time.Duration(w.random.IntN(8)) * time.Second)
	case roll == 50:
		w.restart()
	case roll == 51:
		w.step()
		w.core.forgetPacing()
		w.anew = true
		for id := range w.waits {
			if n := w.core.nodes[id]; n == nil {
				delete(w.waits, id)
			}
		}
	case len(w.running) > 0:
		w.end(true)
	}
}

func TestTheCoreAgreesWithASimpleModel(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 1))
		w := &world{random: random, lanes: random.IntN(2) * (1 + random.IntN(8)), now: time.Unix(1e9, 0).UTC()}
		w.rules = rules{
			workers: 1 + random.IntN(2)*random.IntN(6), batchSize: 1 + random.IntN(5), stayDelay: 7 * time.Second,
			backoff: func(failures int, _ error) time.Duration { return time.Duration(min(failures, 4)) * 3 * time.Second },
		}
		w.rules.sequential = w.rules.workers == 1 && w.lanes == 0
		if w.asked = random.IntN(3) == 0; !w.asked && w.lanes > 0 && random.IntN(3) == 0 {
			w.order = Order{TimedFirst: true, Strict: true}
		}
		name := fmt.Sprintf("seed %d, %d workers, %d lanes, asked %t, strict %t", seed, w.rules.workers, w.lanes, w.asked, w.order.Strict)
		t.Run(name, func(t *testing.T) {
			w.t = t
			w.restart()
			for range 300 {
				for range 1 + random.IntN(3) {
					w.disturb()
				}
				w.step()
			}
			for steps := 0; w.queue.Len() > 0 || len(w.running) > 0; steps++ {
				if len(w.running) > 0 {
					w.end(false)
				} else {
					w.now = w.now.Add(time.Second)
				}
				if w.step(); steps > 500 {
					t.Fatalf("%d items are never handled", w.queue.Len())
				}
			}
			if c := w.core; len(c.nodes)+len(c.lanes)+c.busy+c.retrying+c.failing+c.sleeping.Len() != 0 || w.calls == 0 {
				t.Fatalf("after %d calls an empty list leaves %d items and %d lanes", w.calls, len(c.nodes), len(c.lanes))
			}
		})
	}
}

func TestALimiterThatCatchesUpNeverPassesItsRate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	l, now := limiter{Rate: Rate{Calls: 500, Per: time.Second}}, time.Unix(1e9, 0)
	var starts []time.Time
	for range 5000 {
		if open := l.openAt(); open.After(now) {
			now = open.Add(time.Duration(random.IntN(3000)) * time.Microsecond) // a late timer
		}
		l.start(now, true)
		starts = append(starts, now)
	}
	for i, start := range starts[500:] {
		if span := start.Sub(starts[i]); span < time.Second {
			t.Fatalf("501 calls began within %s", span)
		}
	}
	if took := now.Sub(starts[0]); took > 10100*time.Millisecond {
		t.Errorf("5,000 calls took %s, so lateness was not made up for", took)
	}
}

// counting counts how often the core asks about an item.
func counting(v view[int, string], asked *int) view[int, string] {
	get, from := v.get, v.from
	v.get = func(id int) (Listed[int, string], bool) { *asked++; return get(id) }
	v.from = func(sequence uint64) (Listed[int, string], bool) { *asked++; return from(sequence) }
	return v
}

func TestItemsThatWaitAreNotLookedAtAgain(t *testing.T) {
	const waiting, others = 20_000, 2_000
	for name, r := range map[string]result{
		"in a held lane": {ended: failed, err: errDown, action: RetryItem},
		"after failing":  {ended: failed, err: errDown, action: Continue},
		"after staying":  {ended: handled},
	} {
		t.Run(name, func(t *testing.T) {
			w := &world{
				t:     t,
				lanes: 2,
				now:   time.Unix(1e9, 0),
				rules: rules{workers: 2, batchSize: 1, stayDelay: time.Hour, backoff: DefaultBackoff},
			}
			w.restart()
			for i := range waiting {
				w.add(2*i, time.Time{})
			}
			for i := range others {
				w.add(2*i+1, time.Time{})
			}
			asked := 0
			for c := w.core; w.queue.Len() > waiting; {
				v, _ := w.list.read(t.Context(), reading{now: w.now})
				c.update(counting(v, &asked), w.now)
				_, _ = c.settle(w.ended, 0, w.now)
				w.ended = nil
				for picked := c.pick(w.now); picked != nil; picked = c.pick(w.now) {
					if picked.results[0] = r; picked.items[0].Value == "1" {
						picked.results[0] = result{ended: handled}
						w.remove(picked.items[0].ID)
					}
					w.ended = append(w.ended, picked)
				}
			}
			if asked > 3*(waiting+others) {
				t.Errorf("the list was asked %d times about its %d items", asked, waiting+others)
			}
		})
	}
}

//go:build linux

package torture

import (
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

// A fault strikes a host, with a number in [0, 1) to vary it.
type fault struct {
	name   string
	strike func(r *run, h *host, size float64) (heal func())
}

func (r *run) kinds() []fault {
	gateway := func(a outageKind) func(*run, *host, float64) func() {
		return func(r *run, _ *host, _ float64) func() { return r.world.beginOutage(a) }
	}
	kinds := []fault{
		{"kill", kill}, {"kill-all", killAll}, {"terminate", terminate}, {"pause", pause}, {"disk-full", fillDisk},
		{"clock-forward", clockForward}, {"clock-back", clockBack},
		{"gateway-fails", gateway(fails)}, {"gateway-hangs", gateway(hangs)}, {"gateway-loses-replies", gateway(losesReplies)},
	}
	if r.network != nil {
		kinds = append(kinds, fault{"partition", isolate}, fault{"partition-one-way", cutOneWay}, fault{"partition-link", cutLink},
			fault{"lose-events", loseEvents}, fault{"lose-folder", loseFolder})
	}
	return kinds
}

// injectFaults strikes in rounds of a few faults that overlap. It deals them
// from a shuffled deck, so that all kinds come equally often.
func (r *run) injectFaults(count int) {
	var deck []fault
	kinds := r.kinds()
	for len(deck) == 0 || len(deck) < count {
		r.random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
		deck = append(deck, kinds...)
	}
	for len(deck) > 0 && len(r.verdict.violations()) == 0 {
		var heals []func()
		for range min(1+r.random.IntN(len(r.kinds())/3), len(deck)) {
			time.Sleep(r.upTo(80 * time.Millisecond))
			h, size := r.victim(), r.random.Float64()
			if h == nil {
				break
			}
			f := deck[0]
			r.journal.Printf("FAULT %s on %s (%.2f)", f.name, h.name, size)
			heals, deck = append(heals, f.strike(r, h, size)), deck[1:]
			r.faults[f.name]++
		}
		length := 50*time.Millisecond + r.upTo(400*time.Millisecond)
		if r.network != nil && r.random.IntN(5) == 0 {
			length += 1800 * time.Millisecond // outlasts a lease
		}
		time.Sleep(length)
		for _, heal := range heals {
			heal()
		}
		r.journal.Print("HEALED")
		if r.lostFiles != nil {
			r.awaitVoter(r.lostFiles)
			r.lostFiles = nil
		}
		r.awaitProgress()
	}
}

func (r *run) upTo(d time.Duration) time.Duration {
	return time.Duration(r.random.Float64() * float64(d))
}

// victim prefers the raft leader and the host that is calling the outside world.
func (r *run) victim() *host {
	wanted, _ := []*atomic.Value{&r.leader, &r.world.lastCaller, {}}[r.random.IntN(3)].Load().(string)
	roll := r.random.IntN(6)
	running := slices.DeleteFunc(slices.Clone(r.hosts), func(h *host) bool { return !h.running() })
	if i := slices.IndexFunc(running, func(h *host) bool { return h.name == wanted }); i >= 0 {
		return running[i]
	}
	if len(running) == 0 {
		return nil
	}
	return running[roll%len(running)]
}

func kill(_ *run, h *host, _ float64) func() {
	h.kill()
	return h.revive
}

func killAll(r *run, _ *host, _ float64) func() {
	for _, h := range r.hosts {
		h.mustExit.Store(true)
		h.signal(syscall.SIGKILL)
	}
	return func() {
		for _, h := range r.hosts {
			h.revive()
		}
	}
}

// terminate asks for a shutdown, and kills a host that is not done by the end of the round.
func terminate(_ *run, h *host, _ float64) func() {
	h.mustExit.Store(true)
	h.signal(syscall.SIGTERM)
	return h.revive
}

func (h *host) revive() {
	if h.mustExit.Load() {
		h.kill()
		h.start()
	}
}

func pause(_ *run, h *host, _ float64) func() {
	h.paused = true
	h.signal(syscall.SIGSTOP)
	return func() {
		h.paused = false
		h.signal(syscall.SIGCONT)
	}
}

// fillDisk fails all of a host's writes, or only those far into a file, which
// tears some and spares one file or another.
func fillDisk(r *run, h *host, size float64) func() {
	file := h.db
	if r.network != nil {
		file = filepath.Join(h.db, "events.db")
	}
	h.conditions.DiskFull, h.conditions.DiskRoom = true, 0
	if wal, err := os.Stat(file + "-wal"); err == nil && size > 0.5 {
		h.conditions.DiskRoom = uint64(float64(wal.Size()) * 2 * (size - 0.5))
	}
	h.tell()
	return func() {
		h.conditions.DiskFull = false
		h.tell()
	}
}

// clockStep is between a second and two days, mostly short of an order's deadline.
func clockStep(size float64) time.Duration {
	return time.Second + time.Duration(size*size*size*size*float64(48*time.Hour))
}

// clockForward puts one host ahead, until the others follow.
func clockForward(r *run, h *host, size float64) func() {
	ahead := r.today + clockStep(size)
	h.conditions.ClockOffset = ahead
	h.tell()
	return func() { r.setToday(max(r.today, ahead)) }
}

func clockBack(r *run, h *host, size float64) func() {
	h.conditions.ClockOffset -= clockStep(size)
	h.tell()
	return func() { r.setToday(r.today) }
}

func (r *run) setToday(offset time.Duration) {
	r.today = offset
	for _, h := range r.hosts {
		h.conditions.ClockOffset = offset
		h.tell()
	}
}

func (r *run) others(h *host) []*host {
	return slices.DeleteFunc(slices.Clone(r.hosts), func(other *host) bool { return other == h })
}

func between(a, b *host) []flow {
	return []flow{{a.name, b.name, false}, {a.name, b.name, true}, {b.name, a.name, false}, {b.name, a.name, true}}
}

func isolate(r *run, h *host, _ float64) func() {
	others := r.others(h)
	return r.network.cut(slices.Concat(between(h, others[0]), between(h, others[1]))...)
}

// cutLink leaves a third node that reaches both sides.
func cutLink(r *run, h *host, size float64) func() {
	return r.network.cut(between(h, r.others(h)[int(size*2)])...)
}

func cutOneWay(r *run, h *host, size float64) func() {
	var flows []flow
	for _, other := range r.others(h) {
		calls, hears := flow{h.name, other.name, false}, flow{h.name, other.name, true}
		isCalled, answers := flow{other.name, h.name, false}, flow{other.name, h.name, true}
		variants := [][]flow{{calls, answers}, {isCalled, hears}, {calls}, {isCalled}, {hears}, {answers}}
		flows = append(flows, variants[int(size*float64(len(variants)))]...)
	}
	return r.network.cut(flows...)
}

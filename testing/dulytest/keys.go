package dulytest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

// OutsideCall tells the running test that a handler called another system under
// an idempotency key, which the store cannot see. Call it from a fake adapter,
// with the handler's context and a name for the call. Redelivery and
// [CheckCrashes] then fail if the call is repeated under another key, and the
// latter also if a crash loses it. Outside a handler that a test runs, it does
// nothing.
func OutsideCall(ctx context.Context, name, key string) {
	if report, ok := ctx.Value(reporterKey{}).(func(name, key string)); ok {
		report(name, key)
	}
}

type reporterKey struct{}

// An effect is something that a processor does for one piece of work, however
// often that work is delivered.
type effect struct {
	processor string
	cause     dcb.EventID
	what      string
}

type keyUse struct {
	effect
	key string
	// head is where the log stood.
	head    dcb.Position
	outside bool
}

type delivery struct {
	item   string
	failed bool
}

// A keyLedger finds an effect that is repeated under another key.
type keyLedger struct {
	// mu guards all the fields, since handlers may run on several goroutines.
	mu sync.Mutex
	// uses and deliveries are those of the running step.
	uses       []keyUse
	deliveries []delivery

	// expected are the uses that a repeat has yet to match.
	expected []keyUse
	// known holds every key so far, and firstNewKey the first new one of each effect
	// since repeats were first expected.
	known       map[string]bool
	firstNewKey map[effect]string
	// calls holds every effect on another system.
	calls map[effect]bool
}

func (r *harness) tracer(users ops.Tracer) ops.Tracer {
	return func(ctx context.Context, work *ops.Work) (context.Context, func(ops.WorkResult)) {
		if work.Kind != "" {
			processor, cause, item, life := work.Name, work.CausedBy, work.Item, r.backend.life
			r.keys.noteDelivery(item)
			ctx = context.WithValue(ctx, reporterKey{}, func(name, key string) {
				if life.Err() == nil {
					what := fmt.Sprintf("the call %q for item %q", name, item)
					r.keys.note(keyUse{effect{processor, cause, what}, key, r.store.head(), true})
				}
			})
		}
		done := func(ops.WorkResult) {}
		if users != nil {
			ctx, done = users(ctx, work)
		}
		return ctx, func(result ops.WorkResult) {
			// A call that was told to wait has not failed, but has not handled its item either.
			if work.Kind != "" && result.Err != nil {
				r.keys.noteFailure(work.Item)
			}
			done(result)
		}
	}
}

func (l *keyLedger) beginStep() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.uses, l.deliveries = nil, nil
}

func (l *keyLedger) noteDelivery(item string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// OnFailure is traced as the same item once more.
	if item != "" && !slices.Contains(l.deliveries, delivery{item, true}) {
		l.deliveries = append(l.deliveries, delivery{item: item})
	}
}

func (l *keyLedger) noteFailure(item string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.deliveries, delivery{item: item}); i >= 0 {
		l.deliveries[i].failed = true
	}
}

func (l *keyLedger) noteAppend(request dcb.AppendRequest, head dcb.Position) {
	if request.Key != "" && len(request.Events) > 0 {
		line := lineageOf(request.Events[0])
		l.note(keyUse{effect: effect{line.actor, line.cause, "the write of " + line.eventType}, key: request.Key, head: head})
	}
}

func (l *keyLedger) note(use keyUse) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.uses = append(l.uses, use)
	l.expected = slices.DeleteFunc(l.expected, func(first keyUse) bool { return first.key == use.key && first.effect == use.effect })
	if l.known == nil {
		l.known, l.calls = map[string]bool{}, map[effect]bool{}
	}
	if use.outside {
		l.calls[use.effect] = true
	}
	if _, has := l.firstNewKey[use.effect]; len(l.expected) > 0 && !has && !l.known[use.id()] {
		l.firstNewKey[use.effect] = use.key
	}
	l.known[use.id()] = true
}

// id keeps the keys of other systems apart from the store's.
func (u keyUse) id() string {
	if u.outside {
		return u.what + "\x00" + u.key
	}
	return u.key
}

// noteRepeat is for a command that looks its key up, and so may never append.
func (l *keyLedger) noteRepeat(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expected = slices.DeleteFunc(l.expected, func(expected keyUse) bool { return !expected.outside && expected.key == key })
}

// unsettled returns the uses of the running step that the log knows nothing of.
// Once it does, the next delivery may be a new attempt with keys of its own.
func (l *keyLedger) unsettled(s *store) []keyUse {
	return slices.DeleteFunc(slices.Clone(l.uses), func(use keyUse) bool {
		return slices.ContainsFunc(s.after(use.head), func(event dcb.Record) bool {
			if !use.outside {
				key, _, _ := strings.Cut(event.Key, "/")
				return key == use.key
			}
			return dcb.Actor.ID(event) == use.processor && dcb.CausedBy.ID(event) == use.cause
		})
	})
}

// expectRepeats notes that these effects, if they come again, must come under the same keys.
func (l *keyLedger) expectRepeats(uses []keyUse) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.expected) == 0 {
		l.firstNewKey = map[effect]string{}
	}
	l.expected = append(l.expected, uses...)
}

// checkRepeats fails if an expected effect came again under a new key, and then expects nothing more.
func (l *keyLedger) checkRepeats() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	expected := l.expected
	l.expected = nil
	for _, first := range expected {
		if second, changed := l.firstNewKey[first.effect]; changed {
			return fmt.Errorf("%s used another key for %s the second time, so it can take effect twice:\n  first:  %s\n  second: %s\n"+
				"derive the key from the item, with item.Key, and never from the time, a counter or a random source",
				first.processor, first.what, first.key, second)
		}
	}
	return nil
}

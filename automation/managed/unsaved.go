package managed

import (
	"maps"
	"sync"
)

// A revision is an item as it was between two outcomes.
type revision struct {
	ref    string
	number int
}

func (e *entry[V]) revision() revision { return revision{e.ref, e.Revision} }

// unsavedReplies holds the replies that the store has not taken yet, so
// that its outage does not repeat a call.
type unsavedReplies[R any] struct {
	mu      sync.Mutex
	replies map[revision]R
}

// unsavedRefs is unsavedReplies to those who need not know the type of an answer.
type unsavedRefs interface {
	has(of revision) bool
	keep(current func(of revision) bool)
}

func (u *unsavedReplies[R]) put(of revision, reply R) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.replies == nil {
		u.replies = map[revision]R{}
	}
	u.replies[of] = reply
}

func (u *unsavedReplies[R]) take(of revision) (R, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	reply, ok := u.replies[of]
	delete(u.replies, of)
	return reply, ok
}

func (u *unsavedReplies[R]) has(of revision) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	_, ok := u.replies[of]
	return ok
}

// keep forgets the replies to items that have moved on.
func (u *unsavedReplies[R]) keep(current func(of revision) bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.replies, func(of revision, _ R) bool { return !current(of) })
}

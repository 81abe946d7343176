package managed

import (
	"maps"
	"sync"
)

// unsavedReplies holds, by ref, the replies that the store has not taken yet, so
// that its outage does not repeat a call.
type unsavedReplies[R any] struct {
	mu      sync.Mutex
	replies map[string]R
}

// unsavedRefs is unsavedReplies to those who need not know the type of an answer.
type unsavedRefs interface {
	has(ref string) bool
	keep(open func(ref string) bool)
}

func (u *unsavedReplies[R]) put(ref string, reply R) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.replies == nil {
		u.replies = map[string]R{}
	}
	u.replies[ref] = reply
}

func (u *unsavedReplies[R]) take(ref string) (R, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	reply, ok := u.replies[ref]
	delete(u.replies, ref)
	return reply, ok
}

func (u *unsavedReplies[R]) has(ref string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	_, ok := u.replies[ref]
	return ok
}

// keep forgets the replies of the items that are not open.
func (u *unsavedReplies[R]) keep(open func(ref string) bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.replies, func(ref string, _ R) bool { return !open(ref) })
}

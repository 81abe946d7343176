package cluster

import (
	"cmp"
	"sync"
)

// A reportVersion orders the reports of one lease.
type reportVersion struct{ Token, Sequence int64 }

func (v reportVersion) after(other reportVersion) bool {
	return cmp.Or(cmp.Compare(v.Token, other.Token), cmp.Compare(v.Sequence, other.Sequence)) > 0
}

// A reportExchange lists the reports that its sender has, with the text of those
// that the receiver is thought to lack.
type reportExchange struct {
	Versions map[string]reportVersion
	Texts    map[string][]byte
}

// reports holds the newest known report of every lease. Each node has them all,
// so they outlast a leader.
type reports struct {
	mu     sync.Mutex
	newest map[string]report
}

type report struct {
	version reportVersion
	text    []byte
}

// put keeps text, which must not change afterwards.
func (r *reports) put(lease string, version reportVersion, text []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.newest == nil {
		r.newest = map[string]report{}
	}
	if version.after(r.newest[lease].version) {
		r.newest[lease] = report{version, text}
	}
}

func (r *reports) get(lease string) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.newest[lease].text
}

func (r *reports) merge(received reportExchange) {
	for lease, text := range received.Texts {
		r.put(lease, received.Versions[lease], text)
	}
}

// share answers the other side's last exchange. Texts past batchBytes wait for
// the next; the map's random order keeps any from waiting for ever.
func (r *reports) share(theirs reportExchange) reportExchange {
	r.mu.Lock()
	defer r.mu.Unlock()
	ours := reportExchange{Versions: make(map[string]reportVersion, len(r.newest)), Texts: map[string][]byte{}}
	size := 0
	for lease, known := range r.newest {
		ours.Versions[lease] = known.version
		if known.version.after(theirs.Versions[lease]) && size < batchBytes {
			ours.Texts[lease] = known.text
			size += len(known.text)
		}
	}
	return ours
}

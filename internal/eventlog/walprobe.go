package eventlog

import (
	"os"
	"time"
)

// These pace the queries that a [walProbe] asks for.
const (
	eagerPolls       = int(time.Second / pollInterval)
	maxPollsPerQuery = int(10 * time.Second / pollInterval)
)

// A walProbe spares an idle store most of its queries. Every commit writes to
// the write-ahead log, whose size and time are much cheaper to read than the head.
type walProbe struct {
	file       *os.File // nil if it could not be opened, so that every poll queries
	fd         uintptr  // of file
	stamp      walStamp
	quietPolls int // since stamp last changed
	nextQuery  int // the value of quietPolls at which a query is due
}

type walStamp struct{ size, modified int64 }

// openWALProbe may keep the file open and close it again: SQLite holds no lock
// on it, and removes it only when the last connection closes.
func openWALProbe(path string) *walProbe {
	file, _ := os.Open(path)
	return &walProbe{file: file, fd: file.Fd()}
}

func (p *walProbe) close() { _ = p.file.Close() }

// worthQuerying is true at every poll for a second after a change, because a
// commit shows only once it is synced, and a second write may get the same time
// as the first. After that it is true at doubling intervals, for a still slower sync.
func (p *walProbe) worthQuerying() bool {
	stamp, ok := stampOf(p.fd)
	p.quietPolls++
	if !ok || stamp != p.stamp {
		p.stamp, p.quietPolls, p.nextQuery = stamp, 0, 0
	}
	if p.quietPolls < p.nextQuery {
		return false
	}
	if p.quietPolls >= eagerPolls {
		p.nextQuery = p.quietPolls + min(p.quietPolls, maxPollsPerQuery)
	}
	return true
}

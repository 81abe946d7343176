package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

const redrawInterval = 200 * time.Millisecond

// A progress is one line at the foot of a terminal. Work that ends soon, or has
// no terminal, shows none.
type progress struct {
	out   io.Writer // nil without a terminal
	stage string
	drawn time.Time
	shown bool
}

func newProgress(env environment) *progress {
	p := &progress{drawn: time.Now()}
	if env.terminal {
		p.out = env.stderr
	}
	return p
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// show is an [ops.ProgressFunc].
func (p *progress) show(stage string, done, total int64) {
	// A stage that cannot be measured is not heard of again, so it is shown at once.
	unmeasured := stage != p.stage && done == 0 && total == 0
	if p.out == nil || !unmeasured && time.Since(p.drawn) < redrawInterval {
		return
	}
	p.stage, p.drawn, p.shown = stage, time.Now(), true
	line := stage + "…"
	if total > 0 {
		line += fmt.Sprintf(" %d%%", 100*min(done, total)/total)
	} else if done > 0 {
		line += fmt.Sprintf(" %d MiB", done>>20)
	}
	_, _ = fmt.Fprint(p.out, "\r\x1b[K", line)
}

func (p *progress) clear() {
	if p.shown {
		p.shown = false
		_, _ = fmt.Fprint(p.out, "\r\x1b[K")
	}
}

// A meteredReader shows how much of a file has been read.
type meteredReader struct {
	io.Reader
	progress    *progress
	read, total int64
}

func (m *meteredReader) Read(buffer []byte) (int, error) {
	count, err := m.Reader.Read(buffer)
	m.read += int64(count)
	m.progress.show("checking", m.read, m.total)
	return count, err
}

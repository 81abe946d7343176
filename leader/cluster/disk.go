package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// A disk does the writes to one file that must not be given up, and knows
// whether they are getting through.
type disk struct {
	ctx    context.Context // ends the retries
	file   string
	logger *slog.Logger
	// timeout is how long a small write may take.
	timeout time.Duration

	mu     sync.Mutex              // guards writes, and the failure of each
	writes map[*diskWrite]struct{} // under way
}

type diskWrite struct {
	overdue time.Time
	failure error
}

func newDisk(ctx context.Context, config Config, file string) *disk {
	return &disk{ctx: ctx, file: file, logger: config.Logger, timeout: 2 * config.expiry(), writes: map[*diskWrite]struct{}{}}
}

// write repeats try until it works. It fails only when the node closes.
func (d *disk) write(size int, try func() error) error {
	w := &diskWrite{overdue: time.Now().Add(d.timeout + transferTime(size))}
	d.mu.Lock()
	d.writes[w] = struct{}{}
	d.mu.Unlock()
	defer func() {
		d.mu.Lock()
		delete(d.writes, w)
		d.mu.Unlock()
	}()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := try()
		if err == nil {
			return nil
		}
		if w.failure == nil && d.ctx.Err() == nil {
			d.logger.Error("the node is paused until a write succeeds", "file", d.file, "error", err)
		}
		d.mu.Lock()
		w.failure = err
		d.mu.Unlock()
		if !sleep(d.ctx, nil, pause) {
			return err
		}
	}
}

func (d *disk) problem() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for w := range d.writes {
		if w.failure != nil {
			// Not wrapped: this is no verdict on the request of whoever is told.
			return fmt.Errorf("paused, since it cannot write to %s: %s", d.file, w.failure.Error())
		}
		if time.Now().After(w.overdue) {
			return fmt.Errorf("paused, since a write to %s does not return", d.file)
		}
	}
	return nil
}

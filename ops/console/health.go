package console

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/ops"
)

const (
	probeTimeout = 2 * time.Second
	// probeInterval keeps callers, who need no permit, from loading the store.
	probeInterval = time.Second
)

var errProbeHung = errors.New("a write got no answer within 2s: " +
	"the disk hangs, another process locks the file, or the cluster has no quorum")

// readiness is the outcome of the last probe.
type readiness struct {
	mu      sync.Mutex
	expires time.Time
	problem error
}

// serveHealth touches nothing, because restarting a process cures neither a disk nor a quorum.
func serveHealth(w http.ResponseWriter, _ request) {
	writeJSON(w, http.StatusOK, consoleapi.Health{OK: true})
}

func (c *console) serveReady(w http.ResponseWriter, r request) {
	switch problem := c.writeProblem(r.Context()); {
	case problem == nil:
		writeJSON(w, http.StatusOK, consoleapi.Health{OK: true})
	case r.refusal != nil:
		writeJSON(w, http.StatusServiceUnavailable, consoleapi.Health{})
	default:
		writeJSON(w, http.StatusServiceUnavailable, consoleapi.Health{Problem: problem.Error()})
	}
}

// writeProblem says why the app cannot take writes. Callers share one probe.
func (c *console) writeProblem(ctx context.Context) error {
	last := &c.readiness
	last.mu.Lock()
	defer last.mu.Unlock()
	if time.Now().Before(last.expires) {
		return last.problem
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
	defer cancel()
	_, err := within(ctx, errProbeHung, func() (struct{}, error) { return struct{}{}, c.probe(ctx) })
	if errors.Is(err, context.DeadlineExceeded) {
		err = errProbeHung
	}
	last.problem, last.expires = err, time.Now().Add(probeInterval)
	return err
}

// probe does what a command does, with no events: it pins the head, then passes
// through the writer's queue, the file's lock and a cluster's quorum.
func (c *console) probe(ctx context.Context) error {
	if checker, ok := dcb.As[ops.ReadinessChecker](c.runtime.Store); ok {
		if err := checker.Ready(ctx); err != nil {
			return err
		}
	}
	if c.cluster != nil {
		cluster, err := c.cluster.ClusterStatus(ctx)
		if err != nil {
			return err
		}
		if cluster.Problem != "" {
			return errors.New(cluster.Problem)
		}
	}
	if _, err := c.runtime.Store.Head(ctx); err != nil {
		return err
	}
	_, err := c.runtime.Store.Append(ctx, dcb.AppendRequest{})
	return err
}

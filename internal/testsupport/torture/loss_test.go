//go:build linux

package torture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/duly-go/duly/ops"
)

func loseEvents(r *run, h *host, _ float64) func() {
	return r.lose(h, "events.db", "events.db-wal", "events.db-shm")
}

func loseFolder(r *run, h *host, _ float64) func() { return r.lose(h, ".") }

// lose deletes a node's files. A cluster of three survives that on one node at
// a time, so a second loss in a round strikes the same one.
func (r *run) lose(h *host, names ...string) (heal func()) {
	r.lostFiles = cmp.Or(r.lostFiles, h)
	r.lostFiles.kill()
	for _, name := range names {
		if err := os.RemoveAll(filepath.Join(r.lostFiles.db, name)); err != nil {
			r.t.Fatal(err)
		}
	}
	return r.lostFiles.revive
}

// awaitVoter waits until a node has caught up, and the cluster has all its voters.
func (r *run) awaitVoter(h *host) {
	r.await(h.name+" to vote", func() error {
		ctx, cancel := context.WithTimeout(r.t.Context(), patience/3)
		defer cancel()
		if err := h.sweep(ctx, "ShipOrders"); err != nil {
			return err
		}
		status, err := ask[ops.Cluster](ctx, h, "cluster", struct{}{})
		unfit := func(m ops.ClusterMember) bool { return !m.Voter || !m.Reachable }
		if status.Problem != "" || len(status.Members) != len(r.hosts) || slices.ContainsFunc(status.Members, unfit) {
			return errors.Join(err, fmt.Errorf("its status is %+v", status))
		}
		return nil
	})
}

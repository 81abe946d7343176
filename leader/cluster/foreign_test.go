package cluster

import (
	"path/filepath"
	"testing"

	"github.com/duly-go/duly/dcb/sqlite"
)

func TestANodesFileIsRefusedAsASingleMachinesStore(t *testing.T) {
	t.Parallel()
	f := startFleet(t, manualElections)
	config, _ := f.settings("a")
	_, err := sqlite.Open(f.ctx, filepath.Join(config.Dir, "events.db"))
	wantError(t, err, nil, "belongs to a cluster node")
}

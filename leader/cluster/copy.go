package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"

	"github.com/duly-go/duly/leader/cluster/internal/rpc"
	"github.com/hashicorp/raft"
)

// handleCopy answers with a copy of the file, which must have applied index.
func (n *Node) handleCopy(ctx context.Context, _ raft.ServerID, index uint64, w http.ResponseWriter) error {
	if applied := n.machine.applied(); applied < index {
		return rpc.Refuse("its file is at entry %d, not yet at %d", applied, index)
	}
	return n.withScratchFile(func(file *os.File) error {
		if err := n.machine.file.CopyTo(ctx, file.Name()); err != nil {
			return err
		}
		info, err := file.Stat()
		if err != nil {
			return err
		}
		w.Header().Set("Content-Length", strconv.FormatInt(info.Size(), 10))
		if _, err := io.Copy(w, file); err != nil {
			panic(http.ErrAbortHandler) // an error's text must not pass for the file's end
		}
		return nil
	})
}

// fetchCopy brings the file up to index at least, with a copy from another node.
// It cancels an earlier fetch, whose sender may have vanished.
func (n *Node) fetchCopy(ctx context.Context, from raft.Server, index uint64) error {
	if n.machine.applied() >= index {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	earlier := n.cancelFetch.Swap(&cancel)
	if earlier != nil {
		(*earlier)()
	}
	err := n.withScratchFile(func(file *os.File) error {
		body, err := copyRoute.Open(ctx, n.client, peerOf(from), index)
		if err != nil {
			return err
		}
		defer body.Close()
		if _, err := io.Copy(file, body); err != nil {
			return err
		}
		return n.machine.restore(ctx, file.Name())
	})
	if n.machine.applied() < index {
		err = fmt.Errorf("fetch a copy of the events from node %s: %w", nameOf(from.ID), cmp.Or(err, io.ErrUnexpectedEOF))
		n.fetchFailure.Store(&err)
		return err
	}
	n.fetchFailure.Store(nil)
	n.config.Logger.Info("restored the events from a copy", "from", nameOf(from.ID), "head", n.machine.head())
	return nil
}

// restoreFromPeers restores a file that is behind its marker, having been deleted or put
// back from a backup, from the first of the nodes that can help.
func (n *Node) restoreFromPeers(ctx context.Context, nodes []raft.Server) error {
	marked := n.folder.marker().Index
	failures := []error{errors.New("it is older than the raft log, and no other node has given a copy yet")}
	for _, node := range nodes {
		if node.ID != n.id {
			failures = append(failures, n.fetchCopy(ctx, node, marked))
		}
	}
	if n.machine.applied() >= marked {
		return nil
	}
	return errors.Join(failures...)
}

func (n *Node) withScratchFile(use func(*os.File) error) error {
	file, err := os.CreateTemp(n.config.Dir, copyPattern)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	return use(file)
}

// removeScratchFiles clears away what a crash has left.
func removeScratchFiles(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if scratch, _ := filepath.Match(copyPattern, entry.Name()); scratch {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

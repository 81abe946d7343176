package eventlog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/duly-go/duly/dcb"
)

// A Change is one entry of a cluster's log. Files that apply the same changes
// in the same order are the same, however the changes are grouped.
type Change struct {
	Index uint64
	// ID is zero in a change that may safely be applied twice.
	ID      WriteID
	Grants  []Grant
	Appends []Chain
}

// A WriteID makes a change land once, however often it is in the log. A writer
// has one change under way at a time and its ids rise, so a file keeps only the
// last of each writer and ignores whatever is not above it.
type WriteID struct {
	Writer   string `json:"writer"`
	Run      int64  `json:"run"`
	Sequence int64  `json:"sequence"`
}

// After reports whether id is later than an id of the same writer.
func (id WriteID) After(other WriteID) bool {
	return id.Run > other.Run || id.Run == other.Run && id.Sequence > other.Sequence
}

// Progress is how far a file has followed its cluster's log. It commits with the
// data. The zero Progress is that of a file which has applied nothing.
type Progress struct {
	Cluster string             `json:"cluster"`
	Applied uint64             `json:"applied"`
	Head    dcb.Position       `json:"head"`
	Writers map[string]WriteID `json:"writers"`
}

// A ReplicaState is what a node keeps of its file in memory.
type ReplicaState struct {
	Progress
	Leases map[string]Holding
}

var errDiverged = errors.New("something other than the cluster has written to the file: " +
	"stop the node and delete the file, and it will fetch a new one")

// ReplicaState fails if anything but [Log.Follow] has added events.
func (l *Log) ReplicaState(ctx context.Context) (state ReplicaState, err error) {
	var found ReplicaState
	err = l.Write(ctx, func(tx *Tx) (err error) {
		if found.Progress, err = tx.progress(); err == nil {
			found.Leases, err = tx.conn.holdings()
		}
		return err
	})
	if err != nil {
		return state, err
	}
	return found, nil
}

// Follow applies the changes that the file lacks, in one transaction. The
// outcomes are by change and append, and nil for a change that it already had.
// The state's Leases are nil unless a change has grants.
func (l *Log) Follow(ctx context.Context, cluster string, changes []Change) (ReplicaState, [][]Outcome, error) {
	var state ReplicaState
	outcomes := make([][]Outcome, len(changes))
	err := l.Write(ctx, func(tx *Tx) (err error) {
		if state.Progress, err = tx.progress(); err != nil {
			return err
		}
		granted := false
		for i := range changes {
			granted = granted || len(changes[i].Grants) > 0
			if outcomes[i], err = tx.follow(&state.Progress, &changes[i]); err != nil {
				return err
			}
		}
		if granted {
			if state.Leases, err = tx.conn.holdings(); err != nil {
				return err
			}
		}
		state.Cluster, state.Head = cluster, tx.head
		return tx.saveProgress(state.Progress)
	})
	if err != nil {
		return ReplicaState{}, nil, err
	}
	return state, outcomes, nil
}

func (tx *Tx) follow(progress *Progress, change *Change) (outcomes []Outcome, err error) {
	if change.Index <= progress.Applied {
		return nil, nil
	}
	progress.Applied = change.Index
	if id := change.ID; id != (WriteID{}) {
		if !id.After(progress.Writers[id.Writer]) {
			return nil, nil
		}
		progress.Writers[id.Writer] = id
	}
	for _, grant := range change.Grants {
		if err := tx.applyGrant(grant); err != nil {
			return nil, err
		}
	}
	for _, chain := range change.Appends {
		outcome, err := tx.Apply(chain)
		if err != nil {
			return nil, err
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

// Found makes the file, with all that it holds, the start of a new cluster's
// log at index. Every lease is freed, and its token raised by skip.
func (l *Log) Found(ctx context.Context, cluster string, index uint64, skip int64) error {
	return l.Write(ctx, func(tx *Tx) error {
		clear(tx.tokens)
		if err := tx.conn.Exec("UPDATE leases SET holder = '', token = token + ?", skip); err != nil {
			return err
		}
		return tx.saveProgress(Progress{Cluster: cluster, Applied: index, Head: tx.head, Writers: map[string]WriteID{}})
	})
}

func (tx *Tx) progress() (Progress, error) {
	progress, err := tx.conn.progress()
	if err == nil && progress.Head != tx.head {
		err = errDiverged
	}
	return progress, err
}

func (c *Conn) progress() (Progress, error) {
	encoded := "{}"
	err := c.Query("SELECT value FROM meta WHERE name = 'replica'", func(r Row) bool {
		encoded = r.Text(0)
		return false
	})
	if err != nil {
		return Progress{}, err
	}
	progress := Progress{Writers: map[string]WriteID{}}
	if err := json.Unmarshal([]byte(encoded), &progress); err != nil {
		return Progress{}, fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	return progress, nil
}

func (tx *Tx) saveProgress(progress Progress) error {
	encoded, err := json.Marshal(progress)
	if err != nil {
		return err
	}
	return tx.conn.Exec("INSERT OR REPLACE INTO meta (name, value) VALUES ('replica', ?)", string(encoded))
}

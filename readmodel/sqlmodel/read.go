package sqlmodel

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
)

// ErrRebuilding is part of the error of a read that ended while the model was
// being built or rebuilt.
var ErrRebuilding = errors.New("it is being rebuilt")

var errBehind = errors.New("it has not got to the position yet")

// Read is [Model.ReadAt] for the rows as they are, however far they have got.
func (m *Model) Read(ctx context.Context, read func(Tx) error) (dcb.Position, error) {
	return m.ReadAt(ctx, 0, read)
}

// ReadAt calls read on a snapshot of the rows that has got to position at least,
// such as that of a command's result, and returns how far the snapshot has got.
// It works on every instance, and returns the model's failure if that keeps it
// from getting there.
//
// It waits for a rebuild to finish, and calls read again if one began meanwhile,
// so read should overwrite its results rather than add to them.
func (m *Model) ReadAt(ctx context.Context, position dcb.Position, read func(Tx) error) (dcb.Position, error) {
	p, err := m.binding.Get(m.name)
	if err != nil {
		return 0, err
	}
	position, err = p.readWhenReady(ctx, position, read)
	if err != nil {
		return 0, fmt.Errorf("SQL read model %q: %w", m.name, err)
	}
	return position, nil
}

// ReadLatest is [Model.ReadAt] for rows that show every write acknowledged before
// the call, by any instance. In a cluster it needs a quorum.
func (m *Model) ReadLatest(ctx context.Context, read func(Tx) error) (dcb.Position, error) {
	p, err := m.binding.Get(m.name)
	if err != nil {
		return 0, err
	}
	head, err := p.runtime.Store.Head(ctx)
	if err != nil {
		return 0, err
	}
	return m.ReadAt(ctx, head, read)
}

// A readAttempt is the result of one attempt to read the rows.
type readAttempt struct {
	// checkpoint is the one that the snapshot of the rows showed.
	checkpoint checkpoint
	// pending says what to wait for, if the rows were not fit to be read.
	pending error
}

// tryRead calls read once if the rows are fit for it, and then checks that no rebuild began meanwhile.
func (p *projection) tryRead(
	ctx context.Context, target dcb.Position, instructions *processor.Instructions, read func(Tx) error,
) (readAttempt, error) {
	if !p.checkpoints.exists.Load() {
		if _, err := p.checkpoints.load(ctx); err != nil {
			return readAttempt{}, err
		}
	}
	attempt, called, readErr := p.readSnapshot(ctx, target, instructions, read)
	if !called {
		return attempt, readErr
	}
	// PostgreSQL shows a table that was created after a snapshot began as empty.
	now, err := p.checkpoints.read(ctx, p.DB)
	if err == nil && now.Generation != attempt.checkpoint.Generation {
		return readAttempt{pending: ErrRebuilding}, nil
	}
	if readErr != nil {
		return attempt, readErr
	}
	return attempt, err
}

// readSnapshot checks the checkpoint and calls read in one transaction. called says whether it got as far as read.
func (p *projection) readSnapshot(
	ctx context.Context, target dcb.Position, instructions *processor.Instructions, read func(Tx) error,
) (attempt readAttempt, called bool, err error) {
	tx, err := p.DB.BeginTxx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return attempt, false, fmt.Errorf("begin a transaction: %w", err)
	}
	defer rollBack(tx)
	attempt.checkpoint, err = p.checkpoints.read(ctx, tx)
	if err != nil {
		return attempt, false, err
	}
	attempt.pending, err = p.checkReadable(ctx, attempt.checkpoint, target, instructions)
	if attempt.pending != nil || err != nil {
		return attempt, false, err
	}
	return attempt, true, read(tx)
}

// checkReadable says why rows with this checkpoint are not yet fit for a read at target.
func (p *projection) checkReadable(
	ctx context.Context, stored checkpoint, target dcb.Position, instructions *processor.Instructions,
) (pending, err error) {
	switch {
	case instructions.Rebuild > stored.Instruction && instructions.Rebuild <= target:
		return ErrRebuilding, nil
	case p.Scope == Shared && stored.Version > p.Version:
		return nil, p.newerVersionError(stored)
	case stored.RebuildingTo != 0:
		return fmt.Errorf("%w, and has got to position %d of %d", ErrRebuilding, stored.Position, stored.RebuildingTo), nil
	}
	reason, err := p.rebuildReason(ctx, stored)
	if err != nil {
		return nil, err
	}
	if reason != "" {
		return fmt.Errorf("%w: %s", ErrRebuilding, reason), nil
	}
	// The checkpoint stays at the model's last event, so the log says how far that reaches.
	unread, err := p.events.Read(ctx, stored.Position, target, 1)
	if len(unread.Records) > 0 {
		return errBehind, nil
	}
	return nil, err
}

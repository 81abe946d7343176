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
	k, err := m.binding.Get(m.name)
	if err != nil {
		return 0, err
	}
	position, err = k.await(ctx, position, read)
	if err != nil {
		return 0, fmt.Errorf("SQL read model %q: %w", m.name, err)
	}
	return position, nil
}

// ReadLatest is [Model.ReadAt] for rows that show every write acknowledged before
// the call, by any instance. In a cluster it needs a quorum.
func (m *Model) ReadLatest(ctx context.Context, read func(Tx) error) (dcb.Position, error) {
	k, err := m.binding.Get(m.name)
	if err != nil {
		return 0, err
	}
	head, err := k.runtime.Store.Head(ctx)
	if err != nil {
		return 0, err
	}
	return m.ReadAt(ctx, head, read)
}

// A try is one look at the rows.
type try struct {
	mark mark
	// pending says what to wait for, if the rows were not fit to be read.
	pending error
}

func (k *keeper) try(ctx context.Context, target dcb.Position, instructions *processor.Instructions, read func(Tx) error) (try, error) {
	if !k.marks.exists.Load() {
		if _, err := k.marks.load(ctx); err != nil {
			return try{}, err
		}
	}
	t, called, readErr := k.snapshot(ctx, target, instructions, read)
	if !called {
		return t, readErr
	}
	// PostgreSQL shows a table that was created after a snapshot began as empty.
	now, err := k.marks.read(ctx, k.DB)
	if err == nil && now.Generation != t.mark.Generation {
		return try{pending: ErrRebuilding}, nil
	}
	if readErr != nil {
		return t, readErr
	}
	return t, err
}

func (k *keeper) snapshot(
	ctx context.Context, target dcb.Position, instructions *processor.Instructions, read func(Tx) error,
) (t try, called bool, err error) {
	tx, err := k.DB.BeginTxx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return t, false, fmt.Errorf("begin a transaction: %w", err)
	}
	defer rollBack(tx)
	t.mark, err = k.marks.read(ctx, tx)
	if err != nil {
		return t, false, err
	}
	t.pending, err = k.pending(ctx, t.mark, target, instructions)
	if t.pending != nil || err != nil {
		return t, false, err
	}
	return t, true, read(tx)
}

// pending says why rows with this mark are not yet fit for a read at target.
func (k *keeper) pending(ctx context.Context, m mark, target dcb.Position, instructions *processor.Instructions) (pending, err error) {
	switch {
	case instructions.Rebuild > m.Instruction && instructions.Rebuild <= target:
		return ErrRebuilding, nil
	case k.Scope == Shared && m.Version > k.Version:
		return nil, k.outranked(m)
	case m.RebuildingTo != 0:
		return fmt.Errorf("%w, and has got to position %d of %d", ErrRebuilding, m.Position, m.RebuildingTo), nil
	}
	reason, err := k.outdated(ctx, m)
	if err != nil {
		return nil, err
	}
	if reason != "" {
		return fmt.Errorf("%w: %s", ErrRebuilding, reason), nil
	}
	// The mark stays at the model's last event, so the log says how far that reaches.
	unread, err := k.events.Read(ctx, m.Position, target, 1)
	if len(unread.Records) > 0 {
		return errBehind, nil
	}
	return nil, err
}

package sqlmodel

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/feed"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

// An eventError is a failure that belongs to one event.
type eventError struct {
	event dcb.Envelope
	err   error
}

func (e *eventError) Error() string {
	if _, named := errors.AsType[*dcb.DecodeError](e.err); named {
		return e.err.Error()
	}
	return fmt.Sprintf("event %s (%q, position %d): %v", e.event.ID, e.event.Type, e.event.Position, e.err)
}

func (e *eventError) Unwrap() error { return e.err }

// A batch is one transaction, or none if there is nothing to write. It lives
// within one step, so stepLock guards all of it.
type batch struct {
	// These say what to do, and are set before run.
	*projection
	input processor.StepInput
	// from is the checkpoint that the row must hold for the next write to succeed.
	// It follows each write of the batch.
	from checkpoint
	// upTo is the last position that the batch may read.
	upTo dcb.Position
	// rebuildReason says why the batch begins with a reset, if it does.
	rebuildReason string

	// The rest say what run has done so far.

	// tx is nil until the first write.
	tx *sqlx.Tx
	// to is the checkpoint that the batch will commit.
	to checkpoint
	// covered is how far the log was searched, which may be past the last event found.
	covered dcb.Position
	// read counts the events that were taken up, and newest is the last of them.
	read   int
	newest dcb.Envelope
	// skipped are those among them that an operator skipped.
	skipped []dcb.EventID
	// committed says that covered, read and skipped are committed.
	committed bool
}

func (b *batch) run(ctx context.Context) error {
	err := b.write(ctx)
	if b.tx != nil {
		if err == nil {
			err = b.commit(ctx)
		}
		rollBack(b.tx)
	}
	if failed, ok := errors.AsType[*eventError](err); ok && b.DB.PingContext(ctx) != nil {
		// Not the event's fault, so no operator should be invited to skip it.
		return fmt.Errorf("the database does not answer: %w", failed.err)
	}
	b.committed = err == nil
	return err
}

// write takes a page at a time, so a large batch needs no more memory.
func (b *batch) write(ctx context.Context) error {
	b.to = b.from
	if b.rebuildReason != "" {
		b.to = checkpoint{
			Generation: rand.Text(), Version: b.Version, RebuildingTo: b.input.Head,
			Instruction: b.input.Instructions.Rebuild, Lease: b.from.Lease,
		}
	}
	b.covered = b.to.Position
	limit := b.BatchSize
	if b.covered < b.oneByOneUpTo {
		limit = 1
	}
	for more := true; more; more = b.covered < b.upTo && b.read < limit {
		page, err := b.events.Read(ctx, b.covered, b.upTo, limit-b.read)
		if err != nil {
			return err
		}
		b.covered = max(b.covered, feed.Covered(page, b.upTo))
		if err := b.advanceCheckpoint(ctx, page.Records); err != nil {
			return err
		}
		for _, record := range page.Records {
			if err := b.apply(ctx, record); err != nil {
				return err
			}
		}
	}
	return nil
}

// advanceCheckpoint moves the checkpoint ahead of the rows that it stands for, and begins the
// transaction if that is the first write.
func (b *batch) advanceCheckpoint(ctx context.Context, records []dcb.Record) (err error) {
	if count := len(records); count > 0 {
		b.to.Position, b.to.Event = records[count-1].Position, records[count-1].ID
	}
	if b.covered >= min(b.to.RebuildingTo, b.input.Head) {
		b.to.RebuildingTo = 0
	}
	if b.to == b.from {
		return nil
	}
	first := b.tx == nil
	if first {
		b.tx, err = b.DB.BeginTxx(ctx, nil)
		if err != nil {
			return fmt.Errorf("begin a transaction: %w", err)
		}
	}
	b.to.Query = b.encodedQuery
	if err := b.checkpoints.move(ctx, b.tx, b.from, b.to); err != nil {
		return err
	}
	b.from = b.to
	if first && b.rebuildReason != "" {
		if _, err := b.tx.ExecContext(ctx, b.Reset); err != nil {
			return fmt.Errorf("run Reset, which must work whether or not the tables exist: %w", err)
		}
	}
	return nil
}

func (b *batch) apply(ctx context.Context, record dcb.Record) error {
	b.read, b.newest = b.read+1, record.Envelope
	if b.input.Instructions.Skips(record.ID) {
		b.skipped = append(b.skipped, record.ID)
		return nil
	}
	d := delivery{ctx: ctx, tx: b.tx}
	err := processor.Guard(func() error { return b.fold.Apply(&d, record) })
	err = cmp.Or(err, d.err)
	if err != nil {
		return &eventError{event: record.Envelope, err: err}
	}
	return nil
}

func (b *batch) commit(ctx context.Context) error {
	if err := b.runtime.CommitOutside(ctx, b.name, b.tx.Commit); err != nil {
		err = fmt.Errorf("commit: %w", err)
		if b.read == 1 && len(b.skipped) == 0 {
			return &eventError{event: b.newest, err: err}
		}
		b.oneByOneUpTo = max(b.oneByOneUpTo, b.newest.Position)
		return err
	}
	if b.newest.Position >= b.oneByOneUpTo {
		b.oneByOneUpTo = 0
	}
	if b.rebuildReason != "" && b.rebuildReason != neverBuilt {
		b.runtime.Logger.InfoContext(ctx, "duly: rebuilding a SQL read model", "processor", b.name, "reason", b.rebuildReason)
	}
	for _, event := range b.skipped {
		b.worker.Emit(ops.Skipped{Origin: b.worker.Origin(), Event: event})
	}
	return nil
}

// rollBack ends a transaction unless it has ended. One that cannot be rolled
// back dies with its connection.
func rollBack(tx *sqlx.Tx) { _ = tx.Rollback() }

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

// A stall is a failure that belongs to one event.
type stall struct {
	event dcb.Envelope
	err   error
}

func (s *stall) Error() string {
	if _, named := errors.AsType[*dcb.DecodeError](s.err); named {
		return s.err.Error()
	}
	return fmt.Sprintf("event %s (%q, position %d): %v", s.event.ID, s.event.Type, s.event.Position, s.err)
}

func (s *stall) Unwrap() error { return s.err }

// A batch is one transaction, or none if there is nothing to write.
type batch struct {
	*keeper
	input processor.StepInput
	from  mark
	upTo  dcb.Position
	// rebuild says why the batch begins with a reset, if it does.
	rebuild string

	tx      *sqlx.Tx
	to      mark
	covered dcb.Position
	read    int
	newest  dcb.Envelope
	skipped []dcb.EventID
	// done says that covered, read and skipped are committed.
	done bool
}

func (b *batch) run(ctx context.Context) error {
	err := b.write(ctx)
	if b.tx != nil {
		if err == nil {
			err = b.commit(ctx)
		}
		rollBack(b.tx)
	}
	if stalled, ok := errors.AsType[*stall](err); ok && b.DB.PingContext(ctx) != nil {
		// Not the event's fault, so no operator should be invited to skip it.
		return fmt.Errorf("the database does not answer: %w", stalled.err)
	}
	b.done = err == nil
	return err
}

// write takes a page at a time, so a large batch needs no more memory.
func (b *batch) write(ctx context.Context) error {
	b.to = b.from
	if b.rebuild != "" {
		b.to = mark{
			Generation: rand.Text(), Version: b.Version, RebuildingTo: b.input.Head,
			Instruction: b.input.Instructions.Rebuild, Lease: b.from.Lease,
		}
	}
	b.covered = b.to.Position
	limit := b.BatchSize
	if b.covered < b.singlyThrough {
		limit = 1
	}
	for more := true; more; more = b.covered < b.upTo && b.read < limit {
		page, err := b.events.Read(ctx, b.covered, b.upTo, limit-b.read)
		if err != nil {
			return err
		}
		b.covered = max(b.covered, feed.Covered(page, b.upTo))
		if err := b.markPast(ctx, page.Records); err != nil {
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

// markPast moves the mark ahead of the rows that it stands for, and begins the
// transaction if that is the first write.
func (b *batch) markPast(ctx context.Context, records []dcb.Record) (err error) {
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
	if err := b.marks.move(ctx, b.tx, b.from, b.to); err != nil {
		return err
	}
	b.from = b.to
	if first && b.rebuild != "" {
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
		return &stall{event: record.Envelope, err: err}
	}
	return nil
}

func (b *batch) commit(ctx context.Context) error {
	if err := b.runtime.CommitOutside(ctx, b.name, b.tx.Commit); err != nil {
		err = fmt.Errorf("commit: %w", err)
		if b.read == 1 && len(b.skipped) == 0 {
			return &stall{event: b.newest, err: err}
		}
		b.singlyThrough = max(b.singlyThrough, b.newest.Position)
		return err
	}
	if b.newest.Position >= b.singlyThrough {
		b.singlyThrough = 0
	}
	if b.rebuild != "" && b.rebuild != neverBuilt {
		b.runtime.Logger.InfoContext(ctx, "duly: rebuilding a SQL read model", "processor", b.name, "reason", b.rebuild)
	}
	for _, event := range b.skipped {
		b.worker.Emit(ops.Skipped{Origin: b.worker.Origin(), Event: event})
	}
	return nil
}

// rollBack ends a transaction unless it has ended. One that cannot be rolled
// back dies with its connection.
func rollBack(tx *sqlx.Tx) { _ = tx.Rollback() }

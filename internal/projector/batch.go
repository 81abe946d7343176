package projector

import (
	"context"
	"errors"
	"fmt"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/feed"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
)

// A draft is the private state of one batch.
type draft[S any] struct {
	publication[S]
	// owned says that state is a clone, and no longer shared with readers.
	owned   bool
	applied int
	skipped []dcb.EventID
}

// batch folds events after from, up to target and at most limit (0 for all), and
// publishes the result. After an error it has published nothing.
func (p *Projection[S]) batch(
	ctx context.Context, from *publication[S], target dcb.Position, limit int, instructions *processor.Instructions,
) error {
	d := draft[S]{publication: *from}
	if p.source.Seek != nil {
		var err error
		d.position, err = p.source.Seek(ctx, &d.state, d.position, target)
		if err != nil {
			return err
		}
	}
	d.position = p.events.Through(d.position)
	for page, err := range p.events.Pages(ctx, d.position, target, limit) {
		if err == nil && p.source.Prepare != nil && len(page.Records) > 0 {
			err = p.source.Prepare(ctx, &d.state, page.Records)
		}
		if err != nil {
			return err
		}
		if err := p.fold(&d, page.Records, instructions); err != nil {
			if stalled, ok := errors.AsType[*stall](err); ok {
				p.stall.Store(stalled)
			}
			return err
		}
		d.position = feed.Covered(page, target)
	}
	// A skip of an event that is folded in already takes a rebuild to account for.
	if from.position == 0 || len(d.skipped) > 0 && instructions.Explains(d.corrected, d.skipped) {
		d.corrected = instructions.Corrected
	}
	p.current.Store(&publication[S]{state: d.state, position: d.position, corrected: d.corrected})
	if p.cache != nil {
		p.cache.unsaved.Add(int64(d.applied + len(d.skipped)))
	}
	if stalled := p.stall.Load(); stalled != nil && stalled.event.Position <= d.position {
		p.stall.Store(nil)
	}
	p.folded.Add(int64(d.applied))
	for _, event := range d.skipped {
		p.Worker.Emit(ops.Skipped{Origin: p.Worker.Origin(), Event: event})
	}
	return nil
}

func (p *Projection[S]) fold(d *draft[S], records []dcb.Record, instructions *processor.Instructions) error {
	if len(records) == 0 {
		return nil
	}
	var at *dcb.Record
	err := processor.Guard(func() error {
		if !d.owned {
			d.state, d.owned = p.clone(&d.state), true
		}
		for i := range records {
			at = &records[i]
			if instructions.Skips(at.ID) {
				d.skipped = append(d.skipped, at.ID)
				continue
			}
			if err := p.source.Apply(&d.state, *at); err != nil {
				return err
			}
			d.applied++
		}
		return nil
	})
	if err == nil {
		return nil
	}
	if at == nil {
		return fmt.Errorf("clone the state: %w", err)
	}
	if _, named := errors.AsType[*dcb.DecodeError](err); !named {
		err = fmt.Errorf("event %s (%q, position %d): %w", at.ID, at.Type, at.Position, err)
	}
	return &stall{event: at.Envelope, err: err}
}

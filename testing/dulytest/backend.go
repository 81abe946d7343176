package dulytest

import (
	"context"
	"fmt"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
)

var errKilled = fmt.Errorf("%w: the crash check has killed the process", dcb.ErrOutcomeUnknown)

// A backend is the store as one life of the process sees it.
type backend struct {
	*store
	keys *keyLedger
	// crash is nil outside a crash check.
	crash *crashRun
	// life ends when the process dies.
	life context.Context
	kill context.CancelFunc

	// beforeEvents, if set, runs before each request that holds events.
	beforeEvents func(dcb.AppendRequest) error
	// dryRun, if set, takes the writes instead of the store.
	dryRun *dryRun
}

// Append takes a chain a request at a time, so that a crash can cut it anywhere.
func (b *backend) Append(ctx context.Context, requests ...dcb.AppendRequest) (results []dcb.Result, err error) {
	if err := dcb.ValidateAppend(requests...); err != nil {
		return nil, err
	}
	if b.dryRun != nil {
		return b.dryRun.take(requests), nil
	}
	if b.life.Err() != nil {
		return nil, errKilled
	}
	for _, request := range requests {
		b.keys.noteAppend(request, b.head())
	}
	for _, request := range requests {
		result, err := b.appendOne(ctx, request)
		if err != nil {
			return results, err
		}
		results = append(results, result)
	}
	return results, nil
}

func (b *backend) appendOne(ctx context.Context, request dcb.AppendRequest) (dcb.Result, error) {
	if b.beforeEvents != nil && len(request.Events) > 0 {
		if err := b.beforeEvents(request); err != nil {
			return dcb.Result{}, err
		}
	}
	dies := b.crash.passPoint("before", request)
	if dies {
		b.kill()
		return dcb.Result{}, errKilled
	}
	result, err := b.write(ctx, request)
	dies = b.crash.passPoint("after", request)
	if dies {
		b.kill()
		return dcb.Result{}, errKilled
	}
	return result, err
}

// Head answers from memory, which makes an idle poll cheap enough to run weeks
// of them. Nothing else writes to the file.
func (b *backend) Head(ctx context.Context) (dcb.Position, error) {
	if b.dryRun != nil {
		return b.dryRun.head, nil
	}
	return b.head(), ctx.Err()
}

func (b *backend) Wait(ctx context.Context, after dcb.Position) (dcb.Position, error) {
	if head := b.head(); head > after {
		return head, ctx.Err()
	}
	return b.Log.Wait(ctx, after)
}

func (b *backend) Lookup(ctx context.Context, key string, fingerprint idempotency.Fingerprint) (dcb.Result, error) {
	if b.dryRun != nil {
		return dcb.Result{}, nil
	}
	b.keys.noteRepeat(key)
	return b.Log.Lookup(ctx, key, fingerprint)
}

func (b *backend) Bookmarks(ctx context.Context) (map[string]dcb.Position, error) {
	if b.dryRun != nil {
		return b.dryRun.bookmarks, nil
	}
	return b.Log.Bookmarks(ctx)
}

// A dryRun shows a processor the log as of an earlier moment, with no key
// spent, and keeps what it would have stored.
type dryRun struct {
	head      dcb.Position
	bookmarks map[string]dcb.Position
	raised    []dcb.Record
}

func (r *dryRun) take(requests []dcb.AppendRequest) []dcb.Result {
	for _, request := range requests {
		r.raised = append(r.raised, request.Events...)
	}
	return make([]dcb.Result, len(requests))
}

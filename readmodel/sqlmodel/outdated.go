package sqlmodel

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/duly-go/duly/dcb"
)

const neverBuilt = "it has not been built yet"

// rebuildReason says why the rows are not what this build makes of this log, or
// returns "". Readers ask too, so they never trust rows that are about to go.
func (p *projection) rebuildReason(ctx context.Context, stored checkpoint) (reason string, err error) {
	switch {
	case stored.Generation == "":
		return neverBuilt, nil
	case stored.Version != p.Version:
		return fmt.Sprintf("its rows are of version %d, and this build has %d", stored.Version, p.Version), nil
	case stored.Position == 0:
		return "", nil
	}
	reason, err = p.findDivergence(ctx, stored)
	if reason != "" || err != nil || stored.Query == p.encodedQuery {
		return reason, err
	}
	return p.findMissedEvents(ctx, stored)
}

// findDivergence looks for the checkpoint's event in the log, once for each generation.
func (p *projection) findDivergence(ctx context.Context, stored checkpoint) (string, error) {
	if known := p.verifiedGeneration.Load(); known != nil && *known == stored.Generation {
		return "", nil
	}
	head, err := p.runtime.Store.Wait(ctx, -1)
	if err == nil && head < stored.Position {
		_, err = p.runtime.Store.Head(ctx) // the local copy may only be behind
	}
	if err != nil {
		return "", err
	}
	page, err := p.runtime.Store.Read(ctx, dcb.ReadRequest{Query: dcb.All(), After: stored.Position - 1, UpTo: stored.Position, Limit: 1})
	if err != nil {
		return "", err
	}
	if len(page.Records) == 0 || page.Records[0].ID != stored.Event {
		return fmt.Sprintf("the log does not have event %s at position %d, so it was restored or replaced",
			stored.Event, stored.Position), nil
	}
	p.verifiedGeneration.Store(&stored.Generation)
	return "", nil
}

// findMissedEvents looks behind the checkpoint for events that its writer had no handler for.
func (p *projection) findMissedEvents(ctx context.Context, stored checkpoint) (string, error) {
	var handled, added dcb.Query
	if err := json.Unmarshal([]byte(stored.Query), &handled); err != nil {
		return "its row in duly_read_models is damaged", nil
	}
	for _, item := range p.query {
		item.Types = slices.DeleteFunc(slices.Clone(item.Types), func(name string) bool {
			return handled.Matches(dcb.Envelope{Stream: item.Stream, Type: name})
		})
		if len(item.Types) > 0 {
			added = append(added, item)
		}
	}
	if len(added) == 0 {
		return "", nil
	}
	page, err := p.runtime.Store.Read(ctx, dcb.ReadRequest{Query: added, UpTo: stored.Position, Limit: 1})
	if err != nil || len(page.Records) == 0 {
		return "", err
	}
	return fmt.Sprintf("its rows were made without a handler for %q", page.Records[0].Type), nil
}

// newerVersionError says that a newer build has written the rows.
func (p *projection) newerVersionError(stored checkpoint) error {
	return fmt.Errorf("its rows are of version %d, newer than this build's %d: "+
		"deploy the newer build, or instruct a rebuild to go back", stored.Version, p.Version)
}

package sqlmodel

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/duly-go/duly/dcb"
)

const neverBuilt = "it has not been built yet"

// outdated says why the rows are not what this build makes of this log, or
// returns "". Readers ask too, so they never trust rows that are about to go.
func (k *keeper) outdated(ctx context.Context, m mark) (reason string, err error) {
	switch {
	case m.Generation == "":
		return neverBuilt, nil
	case m.Version != k.Version:
		return fmt.Sprintf("its rows are of version %d, and this build has %d", m.Version, k.Version), nil
	case m.Position == 0:
		return "", nil
	}
	reason, err = k.diverged(ctx, m)
	if reason != "" || err != nil || m.Query == k.encodedQuery {
		return reason, err
	}
	return k.passedOver(ctx, m)
}

// diverged looks for the mark's event in the log, once for each generation.
func (k *keeper) diverged(ctx context.Context, m mark) (string, error) {
	if known := k.verified.Load(); known != nil && *known == m.Generation {
		return "", nil
	}
	head, err := k.runtime.Store.Wait(ctx, -1)
	if err == nil && head < m.Position {
		_, err = k.runtime.Store.Head(ctx) // the local copy may only be behind
	}
	if err != nil {
		return "", err
	}
	page, err := k.runtime.Store.Read(ctx, dcb.ReadRequest{Query: dcb.All(), After: m.Position - 1, UpTo: m.Position, Limit: 1})
	if err != nil {
		return "", err
	}
	if len(page.Records) == 0 || page.Records[0].ID != m.Event {
		return fmt.Sprintf("the log does not have event %s at position %d, so it was restored or replaced", m.Event, m.Position), nil
	}
	k.verified.Store(&m.Generation)
	return "", nil
}

// passedOver looks behind the mark for events that its writer had no handler for.
func (k *keeper) passedOver(ctx context.Context, m mark) (string, error) {
	var handled, added dcb.Query
	if err := json.Unmarshal([]byte(m.Query), &handled); err != nil {
		return "its row in duly_read_models is damaged", nil
	}
	for _, item := range k.query {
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
	page, err := k.runtime.Store.Read(ctx, dcb.ReadRequest{Query: added, UpTo: m.Position, Limit: 1})
	if err != nil || len(page.Records) == 0 {
		return "", err
	}
	return fmt.Sprintf("its rows were made without a handler for %q", page.Records[0].Type), nil
}

func (k *keeper) outranked(m mark) error {
	return fmt.Errorf("its rows are of version %d, newer than this build's %d: "+
		"deploy the newer build, or instruct a rebuild to go back", m.Version, k.Version)
}

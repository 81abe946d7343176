package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/duly-go/duly/bench/peer"
	"github.com/duly-go/duly/dcb"
)

// plainHistory has the payloads of dulyHistory in the plain stream table.
func plainHistory(ctx context.Context, events int) fixture {
	return fixture{fmt.Sprintf("plain-history-%d", events), func(dir string) error {
		streams, err := peer.OpenStreams(dir)
		if err != nil {
			return err
		}
		err = streams.Fill(func(yield func(peer.Event, error) bool) {
			for i := range events {
				account, earlier := historyPlace(i)
				event, err := plainEvent(accountID(account), earlier+1, historyEvent(i))
				if !yield(event, cmp.Or(err, ctx.Err())) {
					return
				}
			}
		})
		return cmp.Or(err, streams.Close())
	}}
}

func plainEvent(account string, version int, payload dcb.Payload) (peer.Event, error) {
	data, err := json.Marshal(payload)
	return peer.Event{Stream: account, Version: version, Type: payload.EventType(), Data: data}, err
}

// executePlainly loads, decides and appends, and starts over if another writer
// took the version.
func (c accountCommand) executePlainly(streams *peer.Streams) error {
	for {
		var state ledger
		version, err := streams.Load(c.account, state.visit)
		if err != nil {
			return err
		}
		payload, err := c.decide(c.account, state)
		if err != nil {
			return err
		}
		event, err := plainEvent(c.account, version+1, payload)
		if err != nil {
			return err
		}
		if stored, err := streams.Append(event); stored || err != nil {
			return err
		}
	}
}

func (l *ledger) visit(eventType string, data []byte) error {
	switch eventType {
	case typeOpened:
		return decodeInto(l.open, data)
	case typeDeposited:
		return decodeInto(l.deposit, data)
	case typeWithdrawn:
		return decodeInto(l.withdraw, data)
	case typeFrozen:
		return decodeInto(l.freeze, data)
	}
	return fmt.Errorf("unknown event type %q", eventType)
}

func decodeInto[E dcb.Payload](apply func(E), data []byte) error {
	var event E
	if err := json.Unmarshal(data, &event); err != nil {
		return err
	}
	apply(event)
	return nil
}

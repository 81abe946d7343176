package managed

import (
	"context"
	"slices"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/internal/command"
	"github.com/duly-go/duly/ops"
)

// listStarted is where a list begins. It is an event rather than a bookmark, so
// that it travels with a copy of the log.
type listStarted struct {
	List     string `json:"list"`
	Backfill bool   `json:"backfill,omitempty"`
	// Collects selects the events that are collected from here on. It is empty for all.
	Collects dcb.Query `json:"collects,omitempty"`
}

func (listStarted) EventType() string { return "duly.ListStarted" }
func (listStarted) Stream() string    { return dcb.SystemStream }
func (e listStarted) Tags() []dcb.Tag { return []dcb.Tag{ops.Processor.Tag(e.List)} }

func (e listStarted) scope() dcb.Query {
	if len(e.Collects) == 0 {
		return dcb.All()
	}
	return e.Collects
}

// listExtended is where a list begins to collect more types of event, so that a
// build which adds a handler makes no work of old events.
type listExtended struct {
	List     string    `json:"list"`
	Collects dcb.Query `json:"collects"`
}

func (listExtended) EventType() string { return "duly.ListExtended" }
func (listExtended) Stream() string    { return dcb.SystemStream }
func (e listExtended) Tags() []dcb.Tag { return []dcb.Tag{ops.Processor.Tag(e.List)} }

// extended returns the scope after one of the list's own records.
func extended(scope dcb.Query, record dcb.Record) (dcb.Query, error) {
	if record.Type != (listExtended{}).EventType() {
		return scope, nil
	}
	event, err := dcb.Decode[listExtended](record)
	return slices.Concat(scope, event.Data.Collects), err
}

// deploy starts the list and each type that it collects, unless some instance has.
func (l *projectedList[V]) deploy(ctx context.Context, backfill bool) error {
	wanted, err := l.collect.Query()
	if err != nil {
		return err
	}
	// Asking the local copy first spares a restart the need for a quorum.
	start, found, err := l.start(ctx, 0)
	if err != nil {
		return err
	}
	if found {
		return l.extend(ctx, start.Data.scope(), wanted)
	}
	event := listStarted{List: l.name, Backfill: backfill}
	if !backfill {
		event.Collects = wanted
	}
	begin := command.Compound{System: ownCommand{name: "StartList", event: event}}
	result, err := l.runtime.Executor.Execute(ctx, begin, l.call(idempotency.NewKey("managed", l.name)))
	if err != nil || !result.Duplicate {
		return err
	}
	return l.extend(ctx, nil, wanted) // another build may have got there first
}

// extend stores the wanted types that the log does not have yet. It takes no
// key, since naming a type twice changes nothing.
func (l *projectedList[V]) extend(ctx context.Context, scope, wanted dcb.Query) error {
	extensions := dcb.Query{systemEvents(ops.Processor.Tag(l.name), listExtended{}.EventType())}
	for record, err := range dcb.ReadAll(ctx, l.store, dcb.ReadRequest{Query: extensions}) {
		if err != nil {
			return err
		}
		// One that cannot be read stalls the list, and need not stop the app too.
		scope, _ = extended(scope, record)
	}
	event := listExtended{List: l.name}
	for _, item := range wanted {
		item.Types = slices.DeleteFunc(slices.Clone(item.Types), func(name string) bool {
			return scope.Matches(dcb.Envelope{Stream: item.Stream, Type: name})
		})
		if len(item.Types) > 0 {
			event.Collects = append(event.Collects, item)
		}
	}
	if len(event.Collects) == 0 {
		return nil
	}
	call := command.Call{Options: dcb.Options{Actor: l.name, Channel: string(ops.Automation)}}
	_, err := l.runtime.Executor.Execute(ctx, command.Compound{System: ownCommand{name: "ExtendList", event: event}}, call)
	return err
}

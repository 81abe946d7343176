package command

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/duly-go/duly/dcb"
)

// Compound is how Duly records something of its own in the transaction of a
// user's command. Both parts decide on the same head, and share one boundary.
type Compound struct {
	// User may be nil.
	User dcb.Command
	// System alone may raise events of the system stream. Its events come last.
	System dcb.Command
}

// Execute only makes a Compound a command: an [Executor] takes it apart.
func (Compound) Execute(context.Context, *dcb.Decision) error {
	return fmt.Errorf("%w: a compound command needs an executor", dcb.ErrInvalid)
}

// CommandName returns the name of the user's command, if there is one.
func (c Compound) CommandName() string {
	if c.User != nil {
		return Name(c.User)
	}
	return Name(c.System)
}

// Name returns what a command is called in tracing tags and errors.
func Name(command dcb.Command) string {
	if named, ok := command.(interface{ CommandName() string }); ok {
		return named.CommandName()
	}
	goType := reflect.TypeOf(command)
	if goType == nil {
		return "nil"
	}
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	name, _, _ := strings.Cut(goType.Name(), "[")
	return cmp.Or(name, "Command")
}

// NewCorrelationID names a new flow.
func NewCorrelationID() string { return ulid.MustNew(ulid.Now(), rand.Reader).String() }

// Prepare decides once on the log up to head, and returns a valid request for
// the caller to append, alone or in a [Chain].
func (x *Executor) Prepare(ctx context.Context, command dcb.Command, head dcb.Position, call Call) (dcb.AppendRequest, error) {
	if err := call.check(); err != nil {
		return dcb.AppendRequest{}, err
	}
	request, err := x.prepare(ctx, command, head, call)
	if err != nil {
		return dcb.AppendRequest{}, err
	}
	return request, dcb.ValidateAppend(request)
}

func (x *Executor) prepare(ctx context.Context, command dcb.Command, head dcb.Position, call Call) (dcb.AppendRequest, error) {
	request, err := x.decide(ctx, command, head, x.Now())
	if err != nil {
		return request, err
	}
	if len(request.Events) > 0 {
		tracing := x.tracingTags(command, call)
		for i := range request.Events {
			request.Events[i].Tags = append(request.Events[i].Tags, tracing...)
		}
	}
	if call.Key != nil {
		request.Key, request.Fingerprint = call.Key.String(), call.Fingerprint
	}
	request.Fence, request.Bookmark = call.Fence, call.Bookmark
	return request, nil
}

func (x *Executor) decide(ctx context.Context, command dcb.Command, head dcb.Position, now time.Time) (dcb.AppendRequest, error) {
	compound, ok := command.(Compound)
	if !ok {
		request, err := dcb.Decide(ctx, command, x.Store, head, now)
		if err != nil {
			return request, err
		}
		return request, x.admit(request.Events)
	}
	request, err := dcb.Decide(ctx, compound.System, x.Store, head, now)
	if err != nil || compound.User == nil {
		return request, err
	}
	user, err := x.decide(ctx, compound.User, head, now)
	request.Events = append(user.Events, request.Events...)
	if request.Condition == nil {
		request.Condition = user.Condition
	} else if user.Condition != nil {
		request.Condition.Query = append(request.Condition.Query, user.Condition.Query...)
	}
	return request, err
}

// admit refuses what only Duly may write, and streams that were not declared.
func (x *Executor) admit(events []dcb.Record) error {
	for i := range events {
		event := &events[i]
		if event.Stream == dcb.SystemStream {
			return fmt.Errorf("%w: event %q is in stream %q, which only Duly writes to: give it another stream",
				dcb.ErrInvalid, event.Type, event.Stream)
		}
		if !slices.Contains(x.Streams, event.Stream) {
			return fmt.Errorf("%w: event %q is in unknown stream %q: add it to Config.Streams, or use one of %q",
				dcb.ErrInvalid, event.Type, event.Stream, x.Streams)
		}
		if i := slices.IndexFunc(event.Tags, dcb.Tag.IsTracing); i >= 0 {
			return fmt.Errorf("%w: event %q has the tracing tag %q, which Duly sets: use dcb.WithActor, WithChannel or WithCorrelationID",
				dcb.ErrInvalid, event.Type, event.Tags[i])
		}
	}
	return nil
}

func (x *Executor) tracingTags(command dcb.Command, call Call) []dcb.Tag {
	tags := append(make([]dcb.Tag, 0, 6),
		dcb.Actor.Tag(cmp.Or(call.Actor, x.App)),
		dcb.Channel.Tag(cmp.Or(call.Channel, "app")),
		dcb.CommandName.Tag(Name(command)),
		dcb.Instance.Tag(x.Instance),
	)
	if call.CausedBy != "" {
		tags = append(tags, dcb.CausedBy.Tag(call.CausedBy))
	}
	if call.CorrelationID == "" {
		call.CorrelationID = NewCorrelationID()
	}
	return append(tags, dcb.Correlation.Tag(call.CorrelationID))
}

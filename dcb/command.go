package dcb

import (
	"context"

	"github.com/duly-go/duly/idempotency"
)

// A Command loads what it needs to know, then raises events or returns a
// [Reject]. It runs again after a conflict, so it must have no other effect.
//
// Its events are tagged with the name of its Go type, or with the result of a
// method CommandName() string if it has one.
type Command interface {
	Execute(ctx context.Context, d *Decision) error
}

// CommandFunc makes a [Command] of a function.
type CommandFunc func(ctx context.Context, d *Decision) error

// Execute calls f.
func (f CommandFunc) Execute(ctx context.Context, d *Decision) error { return f(ctx, d) }

// Raise returns the command that stores a fact which needs no decision, such
// as one that another system reports.
func Raise(event Payload, tags ...Tag) Command { return raise{event, tags} }

type raise struct {
	event Payload
	tags  []Tag
}

func (raise) CommandName() string { return "Raise" }

func (r raise) Execute(_ context.Context, d *Decision) error {
	d.Raise(r.event, r.tags...)
	return nil
}

// An Option adjusts one execution of a command.
type Option func(*Options)

// Options are what the With functions set.
type Options struct {
	Key           *idempotency.Key
	Fingerprint   idempotency.Fingerprint
	Actor         string
	Channel       string
	CorrelationID string
	MaxAttempts   int
}

// WithKey makes the command take effect once: a repeat under the same key
// returns the first result without deciding. A rejection, or a decision that
// raises nothing, does not spend the key.
func WithKey(key idempotency.Key) Option { return func(o *Options) { o.Key = &key } }

// WithFingerprint refuses a repeat of the key that carries another fingerprint.
func WithFingerprint(fingerprint idempotency.Fingerprint) Option {
	return func(o *Options) { o.Fingerprint = fingerprint }
}

// WithActor says who asked. The default is the app's name.
func WithActor(actor string) Option { return func(o *Options) { o.Actor = actor } }

// WithChannel says how the request came in. The default is "app".
func WithChannel(channel string) Option { return func(o *Options) { o.Channel = channel } }

// WithCorrelationID joins an existing flow. By default a command starts one.
func WithCorrelationID(id string) Option { return func(o *Options) { o.CorrelationID = id } }

// WithMaxAttempts bounds how often the command may conflict before the call
// returns [ErrConflict]. The default is 20; 1 turns retries off.
func WithMaxAttempts(attempts int) Option { return func(o *Options) { o.MaxAttempts = attempts } }

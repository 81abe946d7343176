package main

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation/managed"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/examples/shop/shop"
	"github.com/duly-go/duly/examples/shop/simulated"
	"github.com/duly-go/duly/ops"
)

// A tour drives a shop and prints what it really did. After an error every step
// does nothing, which keeps the story free of checks.
type tour struct {
	ctx     context.Context
	backend duly.Backend
	world   simulated.World
	// elapsed is how far the story has moved the shop's clock.
	elapsed atomic.Int64

	app *duly.App
	err error
}

func (t *tour) now() time.Time {
	return time.Date(2030, time.March, 1, 9, 0, 0, 0, time.UTC).Add(time.Duration(t.elapsed.Load()))
}

func (t *tour) step(do func() error) {
	if t.err == nil {
		t.err = do()
	}
}

// open starts a shop, in place of any that is running.
func (t *tour) open() {
	config := shop.Config(shop.Outside{Gateway: &t.world, Mailer: &t.world, Geocoder: &t.world})
	config.Clock, config.Logger = t.now, slog.New(slog.DiscardHandler)
	t.step(t.close)
	t.step(func() (err error) {
		t.app, err = duly.Build(t.backend, config)
		return err
	})
	t.step(func() error { return t.app.Start(t.ctx) })
}

func (t *tour) close() error {
	if t.app == nil {
		return nil
	}
	return t.app.Stop(t.ctx)
}

func (t *tour) say(text string) {
	if t.err == nil {
		fmt.Printf("\n%s\n", text)
	}
}

func (t *tour) execute(command dcb.Command) {
	t.step(func() error {
		_, err := t.app.Execute(t.ctx, command)
		return err
	})
}

func (t *tour) instruct(action ops.Action, processor, item string) {
	t.step(func() error {
		return t.app.Instruct(t.ctx, ops.Instruction{Action: action, Processor: processor, Item: item, By: "tour"})
	})
}

// pass makes the clock jump, and wakes the processor that would have waited for that time.
func (t *tour) pass(duration time.Duration, waiting string) {
	t.elapsed.Add(int64(duration))
	t.instruct(ops.Restart, waiting, "")
}

// await looks after each write, until look has found what it is after.
func (t *tour) await(what string, look func() (found bool, err error)) {
	t.step(func() (err error) {
		for seen, found := dcb.Position(-1), false; err == nil && !found; {
			seen, err = t.backend.Wait(t.ctx, seen)
			if err == nil {
				found, err = look()
			}
		}
		if err != nil {
			return fmt.Errorf("wait for %s: %w", what, err)
		}
		return nil
	})
}

// showRow prints an item once it has come as far as the story expects.
func (t *tour) showRow(list, id string, status managed.Status, attempts int) {
	t.await(list+" "+id, func() (bool, error) {
		page, err := t.app.Items(t.ctx, ops.ItemsRequest{Processor: list, Status: string(status)})
		i := slices.IndexFunc(page.Items, func(item ops.Item) bool { return item.ID == id && item.Attempts == attempts })
		if i >= 0 {
			item := page.Items[i]
			row := managed.Row[any]{
				Status: managed.Status(item.Status), Attempts: item.Attempts, MaxAttempts: item.MaxAttempts, LastError: item.LastError,
			}
			fmt.Printf("   row    %-20s %-12s %s\n", list, item.ID, row)
		}
		return i >= 0, err
	})
}

// showEvents prints the stored events of one type, once there are any.
func (t *tour) showEvents(like dcb.Payload) {
	t.await(like.EventType(), func() (bool, error) {
		page, err := t.app.Read(t.ctx, dcb.ReadRequest{Query: dcb.Query{{Types: []string{like.EventType()}}}})
		for _, event := range page.Records {
			fmt.Printf("   event  %-20s %s\n", event.Type, event.Data)
		}
		return len(page.Records) > 0, err
	})
}

func (t *tour) showEffects() {
	charges, mails := t.world.Effects()
	t.say(fmt.Sprintf("The outside world saw charges: %d, mails: %d.", charges, mails))
}

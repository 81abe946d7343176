// Quickstart sends each new user one welcome mail, however often it is run.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
)

var user = dcb.Entity[string]("user")

type signedUp struct{ Email string }

func (signedUp) EventType() string { return "SignedUp" }
func (e signedUp) Tags() []dcb.Tag { return []dcb.Tag{user.Tag(e.Email)} }

type welcomed struct{ Email string }

func (welcomed) EventType() string { return "Welcomed" }

// A command decides on what it loads. If that changes meanwhile, it decides again.
type signUp struct{ Email string }

func (c signUp) Execute(ctx context.Context, d *dcb.Decision) error {
	_, taken, err := dcb.Last[signedUp](ctx, d, user.Tag(c.Email))
	if err != nil {
		return err
	}
	if taken {
		return dcb.Reject("%s has already signed up", c.Email)
	}
	d.Raise(signedUp(c))
	return nil
}

// A to-do list is folded from events: one puts an item on, another takes it off.
type mails = automation.Queue[string, signedUp]

var toWelcome = dcb.NewFold(
	dcb.On(func(q *mails, e dcb.Event[signedUp]) { q.Add(e.Data.Email, e.Data) }),
	dcb.On(func(q *mails, e dcb.Event[welcomed]) { q.Remove(e.Data.Email) }),
)

func run(ctx context.Context) error {
	backend, err := sqlite.Open(ctx, "users.db")
	if err != nil {
		return err
	}
	defer backend.Close()

	sent := make(chan string, 1)
	welcome := automation.New("Welcome", automation.NewTodoList("ToWelcome", toWelcome),
		func(ctx context.Context, w *automation.Writer, item automation.Item[string, signedUp]) error {
			key := item.Key("welcome") // the same after a crash: give it to your mail service too
			sent <- "welcome mail for " + item.Value.Email
			_, err := w.Raise(ctx, welcomed{Email: item.ID}, key)
			return err
		})

	app, err := duly.Build(backend, duly.Config{
		Name:     "quickstart",
		Features: []duly.Feature{func(b *duly.Builder) { b.Add(welcome) }},
	})
	if err != nil {
		return err
	}
	if err := app.Start(ctx); err != nil {
		return err
	}
	if _, err := app.Execute(ctx, signUp{Email: "new@example.com"}); err != nil {
		fmt.Println(err)
	} else {
		fmt.Println(<-sent)
	}
	return app.Stop(ctx) // lets the running item finish
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

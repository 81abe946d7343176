package dcb_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
)

type AccountID string

const Account = dcb.Entity[AccountID]("account")

type Deposited struct {
	Account AccountID `json:"account"`
	Cents   int       `json:"cents"`
}

func (Deposited) EventType() string { return "Deposited" }
func (e Deposited) Tags() []dcb.Tag { return []dcb.Tag{Account.Tag(e.Account)} }

// Closed is a savepoint, and is tagged by whoever raises it.
type Closed struct{ Balance int }

func (Closed) EventType() string { return "Closed" }
func (Closed) Stream() string    { return "periods" }

var balance = dcb.NewFold(dcb.On(func(cents *int, e dcb.Event[Deposited]) { *cents += e.Data.Cents }))

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

// A bank is a real store with the steps of a command laid bare.
type bank struct {
	dcb.Store
	t *testing.T
	// afterRead runs after each page, which holds one event.
	afterRead func() error
}

func openBank(t *testing.T) *bank {
	t.Helper()
	backend, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "bank.db"))
	must(t, err)
	t.Cleanup(func() { must(t, backend.Close()) })
	return &bank{Store: backend, t: t, afterRead: func() error { return nil }}
}

func (b *bank) Read(ctx context.Context, request dcb.ReadRequest) (dcb.Page, error) {
	request.Limit = 1
	page, err := b.Store.Read(ctx, request)
	return page, errors.Join(err, b.afterRead())
}

func (b *bank) decide(command dcb.CommandFunc) (dcb.AppendRequest, error) {
	head, err := b.Head(b.t.Context())
	must(b.t, err)
	return dcb.Decide(b.t.Context(), command, b, head, noon)
}

func (b *bank) mustDecide(command dcb.CommandFunc) dcb.AppendRequest {
	b.t.Helper()
	request, err := b.decide(command)
	must(b.t, err)
	return request
}

func (b *bank) store(request dcb.AppendRequest) error {
	_, err := b.Append(b.t.Context(), request)
	return err
}

func (b *bank) raise(event dcb.Payload, tags ...dcb.Tag) {
	b.t.Helper()
	must(b.t, b.store(b.mustDecide(dcb.Raise(event, tags...).Execute)))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, mentions string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), mentions) {
		t.Errorf("got error %v, want %q that mentions %q", err, kind, mentions)
	}
}

package sqlmodel

import (
	"context"
	"database/sql"

	"github.com/jmoiron/sqlx"

	"github.com/duly-go/duly/dcb"
)

// A Tx is a transaction that the model ends: an [sqlx.Tx] without Commit and
// Rollback. Use it only until the function that was given it returns.
type Tx interface {
	sqlx.ExtContext
	GetContext(ctx context.Context, dest any, query string, args ...any) error
	SelectContext(ctx context.Context, dest any, query string, args ...any) error
	NamedExecContext(ctx context.Context, query string, arg any) (sql.Result, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

// A Handler writes one type of event to a model's rows. Make one with [On].
type Handler struct {
	handler dcb.Handler[delivery]
}

// A delivery carries a transaction through a fold, and the first error back.
type delivery struct {
	ctx context.Context
	tx  Tx
	err error
}

// On returns the handler of events of type E. The function runs again after a
// rollback and in every rebuild, so it must depend only on the event and the
// rows, act only through tx, and return every error that tx gives it. An error
// or a panic stalls the model on that event.
func On[E dcb.Payload](apply func(ctx context.Context, tx Tx, event dcb.Event[E]) error) Handler {
	return Handler{dcb.On(func(d *delivery, event dcb.Event[E]) {
		if d.err == nil {
			d.err = apply(d.ctx, d.tx, event)
		}
	})}
}

func foldOf(handlers []Handler) *dcb.Fold[delivery] {
	inner := make([]dcb.Handler[delivery], len(handlers))
	for i, h := range handlers {
		inner[i] = h.handler
	}
	return dcb.NewFold(inner...)
}

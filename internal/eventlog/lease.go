package eventlog

import (
	"context"
	"fmt"

	"github.com/duly-go/duly/dcb"
)

// A Lease is the newest grant under one name.
type Lease struct {
	Name   string
	Token  int64
	Holder string
}

// Leases returns every lease that was ever granted, sorted by name.
func (l *Log) Leases(ctx context.Context) ([]Lease, error) {
	return WithReader(ctx, l, (*Conn).Leases)
}

// Leases is [Log.Leases] on this connection.
func (c *Conn) Leases() (leases []Lease, err error) {
	err = c.Query("SELECT name, token, holder FROM leases ORDER BY name", func(r Row) bool {
		leases = append(leases, Lease{Name: r.Text(0), Token: r.Integer(1), Holder: r.Text(2)})
		return true
	})
	return leases, err
}

// Grant gives the lease to holder under the next token, which outdates every
// earlier fence. The first token is 1.
func (tx *Tx) Grant(name, holder string) (dcb.Fence, error) {
	token, err := tx.token(name)
	if err != nil {
		return dcb.Fence{}, err
	}
	token++
	tx.tokens[name] = token
	err = tx.conn.Exec("INSERT OR REPLACE INTO leases (name, token, holder) VALUES (?, ?, ?)", name, token, holder)
	return dcb.Fence{Lease: name, Token: token}, err
}

// token returns 0 for a lease that was never granted.
func (tx *Tx) token(name string) (int64, error) {
	if token, known := tx.tokens[name]; known {
		return token, nil
	}
	token, _, err := tx.conn.Integer("SELECT token FROM leases WHERE name = ?", name)
	tx.tokens[name] = token
	return token, err
}

func (tx *Tx) checkFence(fence dcb.Fence) error {
	if fence == (dcb.Fence{}) {
		return nil
	}
	token, err := tx.token(fence.Lease)
	switch {
	case err != nil:
		return err
	case token == 0:
		return fmt.Errorf("%w: lease %.80q was never granted in this store", dcb.ErrFenced, fence.Lease)
	case token != fence.Token:
		return fmt.Errorf("%w: lease %.80q has token %d, and the write has %d", dcb.ErrFenced, fence.Lease, token, fence.Token)
	}
	return nil
}

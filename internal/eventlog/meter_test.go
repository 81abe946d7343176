package eventlog

import (
	"context"
	"database/sql/driver"
	"net/url"
	"sync/atomic"
	"testing"
)

// A cost counts what goes through the driver. With plans that never scan or
// sort, that is all the work there is.
type cost struct{ statements, rows atomic.Int64 }

func (c *cost) take() int { return int(c.statements.Swap(0) + c.rows.Swap(0)) }

// meter counts the work of the writer, and of reads made one at a time.
func meter(t *testing.T, l *Log) *cost {
	total := new(cost)
	reader, err := Connect(l.path, url.Values{"mode": {"ro"}})
	succeed(t, err)
	l.readers.put(reader)
	l.writer.mu.Lock()
	defer l.writer.mu.Unlock()
	for _, c := range []*Conn{reader, l.writer.conn} {
		c.driver = meteredConn{c.driver, total}
		for _, s := range c.statements {
			s.prepared = meteredStatement{s.prepared, total}
		}
	}
	return total
}

type meteredConn struct {
	driver.Conn
	total *cost
}

func (c meteredConn) Prepare(sql string) (driver.Stmt, error) {
	prepared, err := c.Conn.Prepare(sql)
	if err != nil {
		return nil, err
	}
	return meteredStatement{prepared.(preparedStatement), c.total}, nil
}

type meteredStatement struct {
	preparedStatement
	total *cost
}

func (s meteredStatement) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	s.total.statements.Add(1)
	rows, err := s.preparedStatement.QueryContext(ctx, args)
	return meteredRows{rows, s.total}, err
}

type meteredRows struct {
	driver.Rows
	total *cost
}

func (r meteredRows) Next(values []driver.Value) error {
	r.total.rows.Add(1)
	return r.Rows.Next(values)
}

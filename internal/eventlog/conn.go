package eventlog

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/mattn/go-sqlite3"
)

// A conn is one SQLite connection, used by one goroutine at a time. It talks to
// the driver directly, because database/sql would cost more than most of the
// statements do. Arguments and columns are int64, string, []byte or nil.
type conn struct {
	driver     driver.Conn
	statements map[string]*statement
	types      typeTable
}

type statement struct {
	prepared preparedStatement
	args     []driver.NamedValue
	row      row
}

type preparedStatement interface {
	driver.Stmt
	driver.StmtQueryContext
}

// A row is valid until the next one is read; the values in it stay valid.
type row []driver.Value

func (r row) integer(column int) int64 { value, _ := r[column].(int64); return value }
func (r row) text(column int) string   { value, _ := r[column].(string); return value }
func (r row) blob(column int) []byte   { value, _ := r[column].([]byte); return value }

// dataSource names the file at an absolute path, whatever characters it holds.
func dataSource(path string, parameters url.Values) string {
	rooted := "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")
	return (&url.URL{Scheme: "file", Path: rooted, RawQuery: parameters.Encode()}).String()
}

func connect(path string, parameters url.Values) (*conn, error) {
	parameters.Set("_mutex", "no")
	opened, err := (&sqlite3.SQLiteDriver{}).Open(dataSource(path, parameters))
	if err != nil {
		return nil, err
	}
	return &conn{driver: opened, statements: map[string]*statement{}}, nil
}

func (c *conn) close() error {
	var errs []error
	for _, s := range c.statements {
		errs = append(errs, s.prepared.Close())
	}
	clear(c.statements)
	return errors.Join(append(errs, c.driver.Close())...)
}

// prepare keeps every statement, so sql must come from a fixed set.
func (c *conn) prepare(sql string) (*statement, error) {
	if s, ok := c.statements[sql]; ok {
		return s, nil
	}
	prepared, err := c.driver.Prepare(sql)
	if err != nil {
		return nil, err
	}
	s := &statement{prepared: prepared.(preparedStatement)}
	c.statements[sql] = s
	return s, nil
}

// query runs one statement, and calls visit for each row until it returns false.
func (c *conn) query(sql string, visit func(row) bool, args ...driver.Value) error {
	s, err := c.prepare(sql)
	if err != nil {
		return err
	}
	s.args = s.args[:0]
	for i, arg := range args {
		s.args = append(s.args, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	rows, err := s.prepared.QueryContext(context.Background(), s.args)
	clear(s.args)
	if err != nil {
		return err
	}
	if s.row == nil {
		s.row = make(row, len(rows.Columns()))
	}
	for more := true; more; {
		err = rows.Next(s.row)
		more = err == nil && visit(s.row)
	}
	clear(s.row)
	if closeErr := rows.Close(); err == nil || errors.Is(err, io.EOF) {
		return closeErr
	}
	return err
}

// exec runs one statement to its end. It goes through query, for which the
// driver binds all arguments in a single call into C.
func (c *conn) exec(sql string, args ...driver.Value) error {
	return c.query(sql, func(row) bool { return true }, args...)
}

// integer returns the first column of the first row, if there is a row.
func (c *conn) integer(sql string, args ...driver.Value) (value int64, found bool, err error) {
	err = c.query(sql, func(r row) bool {
		value, found = r.integer(0), true
		return false
	}, args...)
	return value, found, err
}

// script runs statements that are needed once, and does not keep them.
func (c *conn) script(sql string) error {
	_, err := c.driver.(driver.ExecerContext).ExecContext(context.Background(), sql, nil)
	return err
}

// rollback ends the transaction, unless the error that led here already did.
func (c *conn) rollback() {
	_ = c.exec("ROLLBACK")
	c.types = typeTable{}
}

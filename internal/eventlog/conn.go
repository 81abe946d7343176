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

// A Conn is one SQLite connection, used by one goroutine at a time. It talks to
// the driver directly, because database/sql would cost more than most of the
// statements do. Arguments and columns are int64, string, []byte or nil.
type Conn struct {
	driver     driver.Conn
	statements map[string]*statement
	types      typeTable
}

type statement struct {
	prepared preparedStatement
	args     []driver.NamedValue
	row      Row
}

type preparedStatement interface {
	driver.Stmt
	driver.StmtQueryContext
}

// A Row is valid until the next one is read; the values in it stay valid.
type Row []driver.Value

// Integer returns a column, or 0 if it holds another type.
func (r Row) Integer(column int) int64 {
	value, _ := r[column].(int64)
	return value
}

// Text returns a column, or "" if it holds another type.
func (r Row) Text(column int) string {
	value, _ := r[column].(string)
	return value
}

// Blob returns a column, or nil if it holds another type.
func (r Row) Blob(column int) []byte {
	value, _ := r[column].([]byte)
	return value
}

// dataSource names the file at an absolute path, whatever characters it holds.
func dataSource(path string, parameters url.Values) string {
	rooted := "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")
	return (&url.URL{Scheme: "file", Path: rooted, RawQuery: parameters.Encode()}).String()
}

// Connect opens the file at an absolute path, and checks nothing.
func Connect(path string, parameters url.Values) (*Conn, error) {
	parameters.Set("_mutex", "no")
	opened, err := (&sqlite3.SQLiteDriver{}).Open(dataSource(path, parameters))
	if err != nil {
		return nil, err
	}
	return &Conn{driver: opened, statements: map[string]*statement{}}, nil
}

// ConnectScratch opens a database in the folder for temporary files, which
// vanishes with the connection or the process.
func ConnectScratch(script string) (*Conn, error) {
	opened, err := (&sqlite3.SQLiteDriver{}).Open("")
	if err != nil {
		return nil, err
	}
	c := &Conn{driver: opened, statements: map[string]*statement{}}
	if err := c.Script(script); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close closes the statements too.
func (c *Conn) Close() error {
	var errs []error
	for _, s := range c.statements {
		errs = append(errs, s.prepared.Close())
	}
	clear(c.statements)
	return errors.Join(append(errs, c.driver.Close())...)
}

// prepare keeps every statement, so sql must come from a fixed set.
func (c *Conn) prepare(sql string) (*statement, error) {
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

// Query runs one statement, and calls visit for each row until it returns false.
func (c *Conn) Query(sql string, visit func(Row) bool, args ...driver.Value) error {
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
		s.row = make(Row, len(rows.Columns()))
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

// Exec runs one statement to its end. It goes through Query, for which the
// driver binds all arguments in a single call into C.
func (c *Conn) Exec(sql string, args ...driver.Value) error {
	return c.Query(sql, func(Row) bool { return true }, args...)
}

// Integer returns the first column of the first row, if there is a row.
func (c *Conn) Integer(sql string, args ...driver.Value) (value int64, found bool, err error) {
	err = c.Query(sql, func(r Row) bool {
		value, found = r.Integer(0), true
		return false
	}, args...)
	return value, found, err
}

// Script runs statements that are needed once, and does not keep them.
func (c *Conn) Script(sql string) error {
	_, err := c.driver.(driver.ExecerContext).ExecContext(context.Background(), sql, nil)
	return err
}

// rollback ends the transaction, unless the error that led here already did.
func (c *Conn) rollback() {
	_ = c.Exec("ROLLBACK")
	c.types = typeTable{}
}

// CheckPages reports what SQLite finds wrong. It is one long statement, so it is given the context.
func (c *Conn) CheckPages(ctx context.Context, report func(problem string)) error {
	rows, err := c.driver.(driver.QueryerContext).QueryContext(ctx, "PRAGMA integrity_check", nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	for r := make(Row, 1); ; {
		if err := rows.Next(r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for line := range strings.SplitSeq(r.Text(0), "\n") {
			if line != "ok" && !strings.HasPrefix(line, "***") {
				report(line)
			}
		}
	}
}

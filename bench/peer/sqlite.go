// Package peer holds what Duly is measured against: River, a plain stream table
// and bare raft. Each syncs a commit to disk before it acknowledges it, as Duly
// does, and is otherwise set up to be as fast as it can be.
//
// Plain SQL here takes no context, since the driver pays for one on every row.
package peer

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"

	_ "github.com/mattn/go-sqlite3" // the driver that Duly uses too
)

// open returns a pool on the database in dir, an absolute path. Its page cache
// is as large as that of Duly's writer.
func open(dir string, connections int) (*sql.DB, error) {
	settings := url.Values{
		"_journal_mode": {"WAL"}, "_synchronous": {"FULL"}, "_txlock": {"immediate"}, "_busy_timeout": {"10000"},
		"_stmt_cache_size": {"64"}, "_cache_size": {"-32768"}, "_mutex": {"no"},
	}
	dsn := url.URL{Scheme: "file", Path: filepath.Join(dir, "peer.db"), RawQuery: settings.Encode()}
	db, err := sql.Open("sqlite3", dsn.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db, nil
}

// openWriter returns a pool of one connection, so that writers queue in Go and
// not in SQLite's sleeping busy handler. It checkpoints at 16 MiB, as Duly does.
func openWriter(dir, schema string) (*sql.DB, error) {
	db, err := open(dir, 1)
	if err != nil {
		return nil, err
	}
	_, err = db.Exec("PRAGMA fullfsync = 1; PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 4096;" + schema)
	if err == nil {
		err = checkDurability(db)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// checkDurability is needed because the driver ignores a setting that it does not know.
func checkDurability(db *sql.DB) error {
	for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "fullfsync": "1"} {
		var actual string
		if err := db.QueryRow("PRAGMA " + pragma).Scan(&actual); err != nil {
			return err
		}
		if actual != want {
			return fmt.Errorf("SQLite keeps %s at %q instead of %q: choose a folder on a local disk", pragma, actual, want)
		}
	}
	return nil
}

// Rows is a table with no index, and so the most that one commit at a time can do.
type Rows struct{ db *sql.DB }

// OpenRows creates the table in dir.
func OpenRows(dir string) (*Rows, error) {
	db, err := openWriter(dir, "CREATE TABLE rows (id INTEGER PRIMARY KEY, data BLOB NOT NULL) STRICT")
	return &Rows{db}, err
}

// Insert commits one row.
func (r *Rows) Insert(data []byte) error {
	_, err := r.db.Exec("INSERT INTO rows (data) VALUES (?)", data)
	return err
}

// Count returns the number of rows.
func (r *Rows) Count() (count int, err error) {
	err = r.db.QueryRow("SELECT count(*) FROM rows").Scan(&count)
	return count, err
}

// Close closes the file.
func (r *Rows) Close() error { return r.db.Close() }

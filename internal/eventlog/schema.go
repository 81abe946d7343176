package eventlog

import (
	"fmt"
	"strconv"
)

const (
	applicationID = 0x44756c79 // "Duly"
	formatVersion = 1
)

// Schema creates the tables of a store.
const Schema = `
CREATE TABLE types (
	id     INTEGER PRIMARY KEY,
	stream TEXT NOT NULL,
	name   TEXT NOT NULL
) STRICT;

CREATE TABLE events (
	position INTEGER PRIMARY KEY,
	type     INTEGER NOT NULL,
	id       BLOB NOT NULL,
	header   BLOB NOT NULL,
	data     BLOB NOT NULL
) STRICT;
CREATE UNIQUE INDEX events_by_id ON events (id);
CREATE INDEX events_by_type ON events (type);

CREATE TABLE tags (
	tag      TEXT NOT NULL,
	type     INTEGER NOT NULL,
	position INTEGER NOT NULL,
	PRIMARY KEY (tag, type, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE keys (
	key         TEXT PRIMARY KEY,
	first       INTEGER NOT NULL,
	last        INTEGER NOT NULL,
	fingerprint TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE bookmarks (name TEXT PRIMARY KEY, position INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE leases (name TEXT PRIMARY KEY, token INTEGER NOT NULL, holder TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE meta (name TEXT PRIMARY KEY, value ANY NOT NULL) STRICT, WITHOUT ROWID;

CREATE TRIGGER events_no_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'events cannot be changed'); END;
CREATE TRIGGER events_no_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'events cannot be deleted'); END;
CREATE TRIGGER events_no_replace BEFORE INSERT ON events
WHEN EXISTS (SELECT 1 FROM events WHERE position = NEW.position) OR EXISTS (SELECT 1 FROM events WHERE id = NEW.id)
BEGIN SELECT RAISE(ABORT, 'events cannot be replaced'); END;
`

// Identify reports whether the file is still blank, or why it must be refused.
func (c *Conn) Identify() (blank bool, err error) {
	var application, version, objects int64
	err = c.Query(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`, func(r Row) bool {
		application, version, objects = r.Integer(0), r.Integer(1), r.Integer(2)
		return false
	})
	switch {
	case err != nil:
		return false, err
	case application == 0 && version == 0 && objects == 0:
		return true, nil
	case application != applicationID || version < 1:
		return false, ErrForeign
	case version > formatVersion:
		return false, newerFormatError(version)
	}
	return false, nil
}

type newerFormatError int64

func (version newerFormatError) Error() string {
	return fmt.Sprintf("the file has format version %d, newer than this build's %d, and was left as it is: upgrade Duly",
		int64(version), formatVersion)
}

// createSchema fills a blank file, unless another process gets there first.
func (c *Conn) createSchema() error {
	if err := c.Exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	blank, err := c.Identify()
	if blank {
		err = c.Script(Schema + "PRAGMA application_id = " + strconv.Itoa(applicationID) +
			"; PRAGMA user_version = " + strconv.Itoa(formatVersion))
	}
	if err == nil {
		err = c.Exec("COMMIT")
	}
	if err != nil {
		c.rollback()
	}
	return err
}

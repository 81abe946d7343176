package maintenance

import (
	"bytes"
	"errors"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/ops"
)

// soundStore returns a closed store of five events, of which 3 and 4 share a key.
func soundStore(t *testing.T) string {
	t.Helper()
	path := newPath(t)
	l := openAt(t, path, eventlog.Options{NoSync: true})
	_, err := l.Append(t.Context(),
		requestOf(recordOf("Opened", "account:1", "account:1", "x-actor:ann"), recordOf("Opened", "account:2")),
		dcb.AppendRequest{Events: []dcb.Record{recordOf("Paid", "account:1"), recordOf("Paid")}, Key: "pay"},
		dcb.AppendRequest{
			Events: []dcb.Record{recordOf("Closed")}, Key: "close",
			Bookmark: &dcb.BookmarkMove{Name: "P", From: dcb.NoBookmark, To: 4},
		})
	succeed(t, err)
	succeed(t, l.Write(t.Context(), func(tx *eventlog.Tx) error { _, err := tx.Grant("P", "here"); return err }))
	succeed(t, l.Close())
	return path
}

// tamper runs SQL past the triggers, and then puts them back.
func tamper(t *testing.T, path, sql string) {
	t.Helper()
	c, err := eventlog.Connect(path, url.Values{"_sync": {"OFF"}})
	succeed(t, err)
	_, triggers, _ := strings.Cut(eventlog.Schema, "CREATE TRIGGER")
	if !strings.Contains(sql, "TRIGGER") {
		sql = "DROP TRIGGER events_no_update; DROP TRIGGER events_no_delete; DROP TRIGGER events_no_replace;" +
			sql + "; CREATE TRIGGER" + triggers
	}
	succeed(t, errors.Join(c.Script(sql), c.Close()))
}

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	content, err := os.ReadFile(path)
	succeed(t, err)
	succeed(t, os.WriteFile(path, change(content), 0o644))
}

func wantDamage(t *testing.T, path, words string) {
	t.Helper()
	before, _ := os.ReadFile(path)
	_, err := Verify(t.Context(), path, nil)
	if _, ok := errors.AsType[*ops.DamageError](err); !ok || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want damage saying %q", err, words)
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("verifying changed the file")
	}
}

func TestVerifyPassesASoundStore(t *testing.T) {
	contents, err := Verify(t.Context(), soundStore(t), nil)
	if want := (ops.Contents{Events: 5, Keys: 2, Bookmarks: 1}); err != nil || contents != want {
		t.Fatalf("got %+v and %v, want %+v", contents, err, want)
	}
}

func TestVerifyFindsWhatDisagreesWithTheEvents(t *testing.T) {
	for sql, words := range map[string]string{
		"DELETE FROM events WHERE position = 2":                             "from position 2 to 2 are missing",
		"DELETE FROM events WHERE position = 5":                             `key "close" is listed for positions 5 to 5`,
		"UPDATE events SET position = -3 WHERE position = 1":                "position -3",
		"UPDATE events SET header = x'00' WHERE position = 2":               "envelope of the event at position 2",
		"UPDATE events SET data = x'7b' WHERE position = 2":                 "not valid JSON",
		"UPDATE events SET id = zeroblob(16) WHERE position = 2":            "position 2 is not indexed under its id",
		"UPDATE events SET type = 3 WHERE position = 4":                     "position 4 is not indexed under its type",
		"UPDATE types SET stream = 'other' WHERE id = 1":                    "position 1 is not indexed under its type",
		"INSERT INTO types VALUES (9, 'domain', 'New')":                     "gap before number 9",
		"INSERT INTO types VALUES (4, 'domain', 'Paid')":                    "listed twice",
		"DELETE FROM tags WHERE position = 3":                               `position 3 is not indexed under its tag "account:1"`,
		"INSERT INTO tags VALUES ('account:9', 1, 2)":                       `tag "account:9" at position 2`,
		"INSERT INTO tags VALUES ('account:2', 2, 2)":                       `tag "account:2" at position 2`,
		"INSERT INTO tags VALUES ('account:1', 1, 6)":                       `tag "account:1" at position 6`,
		"UPDATE tags SET position = 5 WHERE position = 2":                   `tag "account:2" at position 5`,
		"DELETE FROM keys WHERE key = 'pay'":                                `not indexed under its key "pay/1"`,
		"UPDATE keys SET last = 5 WHERE key = 'pay'":                        `key "pay" is listed for positions 3 to 5`,
		"INSERT INTO keys VALUES ('stray', 1, 1, '')":                       `key "stray"`,
		"INSERT INTO keys VALUES ('backward', 2, 1, '')":                    `key "backward"`,
		"UPDATE bookmarks SET position = 6":                                 `bookmark "P" is at 6, and the log ends at 5`,
		"UPDATE leases SET token = 0":                                       `lease "P" has token 0`,
		`INSERT INTO meta VALUES ('replica', '{"head":4}')`:                 "the cluster wrote 4 events",
		"DROP INDEX events_by_type":                                         "index events_by_type is missing",
		"DROP TABLE keys":                                                   "table keys is missing",
		"DROP TRIGGER events_no_delete":                                     "trigger events_no_delete is missing",
		"DROP INDEX events_by_id; CREATE INDEX events_by_id ON events (id)": "index events_by_id was altered",
	} {
		t.Run(sql, func(t *testing.T) {
			path := soundStore(t)
			tamper(t, path, sql)
			wantDamage(t, path, words)
		})
	}
}

const pageSize = 4096

// brokenFiles are ways in which a disk or a careless copy damages a file.
var brokenFiles = map[string]func([]byte) []byte{
	"emptied":       func([]byte) []byte { return nil },
	"cut short":     func(b []byte) []byte { return b[:len(b)-2*pageSize] },
	"first page":    func(b []byte) []byte { clear(b[:100]); return b },
	"schema":        func(b []byte) []byte { clear(b[100:pageSize]); return b },
	"events' page":  func(b []byte) []byte { clear(b[2*pageSize : 3*pageSize]); return b },
	"index's entry": func(b []byte) []byte { b[4*pageSize-5] ^= 1; return b },
}

func TestVerifyFindsBrokenFiles(t *testing.T) {
	for name, damage := range brokenFiles {
		t.Run(name, func(t *testing.T) {
			path := soundStore(t)
			rewrite(t, path, damage)
			wantDamage(t, path, "damaged")
		})
	}
}

package eventlog

import (
	"context"
	"fmt"

	"github.com/duly-go/duly/dcb"
)

// A bookmark is written once a transaction, however often a chain moves it.
type bookmark struct {
	position dcb.Position
	moved    bool
}

// Bookmarks implements [dcb.Store].
func (l *Log) Bookmarks(ctx context.Context) (map[string]dcb.Position, error) {
	return WithReader(ctx, l, (*Conn).bookmarks)
}

func (c *Conn) bookmarks() (map[string]dcb.Position, error) {
	positions := map[string]dcb.Position{}
	err := c.Query("SELECT name, position FROM bookmarks", func(r Row) bool {
		positions[r.Text(0)] = dcb.Position(r.Integer(1))
		return true
	})
	return positions, err
}

func (tx *Tx) checkBookmark(move *dcb.BookmarkMove) error {
	if move == nil {
		return nil
	}
	current, known := tx.bookmarks[move.Name]
	if !known {
		position, found, err := tx.conn.Integer("SELECT position FROM bookmarks WHERE name = ?", move.Name)
		if err != nil {
			return err
		}
		current.position = dcb.NoBookmark
		if found {
			current.position = dcb.Position(position)
		}
		tx.bookmarks[move.Name] = current
	}
	if current.position != move.From {
		return fmt.Errorf("%w: %.80q is %s, and was expected to be %s",
			dcb.ErrBookmarkMoved, move.Name, describeBookmark(current.position), describeBookmark(move.From))
	}
	return nil
}

func describeBookmark(position dcb.Position) string {
	if position == dcb.NoBookmark {
		return "unset"
	}
	return fmt.Sprintf("at %d", position)
}

func (tx *Tx) moveBookmark(move *dcb.BookmarkMove) {
	if move != nil {
		tx.bookmarks[move.Name] = bookmark{position: move.To, moved: true}
	}
}

func (tx *Tx) saveBookmarks() error {
	for name, current := range tx.bookmarks {
		if !current.moved {
			continue
		}
		err := tx.conn.Exec(`INSERT INTO bookmarks (name, position) VALUES (?, ?)
			ON CONFLICT (name) DO UPDATE SET position = excluded.position`, name, int64(current.position))
		if err != nil {
			return err
		}
	}
	return nil
}

package sqlmodel

import (
	"context"
	"strings"

	"github.com/jmoiron/sqlx"
)

// storeApplicationID marks an event store's file. It is repeated here because
// the package that writes it links a driver.
const storeApplicationID = 0x44756c79

// isEventStore asks only SQLite, so that building an app waits for no server.
// A file that cannot be read is for the model's first step to report.
func isEventStore(db *sqlx.DB) bool {
	if !strings.Contains(db.DriverName(), "sqlite") {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	var id int64
	return db.GetContext(ctx, &id, `PRAGMA application_id`) == nil && id == storeApplicationID
}

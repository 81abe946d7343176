package eventlog

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/duly-go/duly/dcb"
)

const maxProblems = 100

// A DamageError lists what [Verify] found wrong, up to 100 things.
type DamageError struct{ Problems []string }

func (e *DamageError) Error() string {
	return "the file is damaged:\n" + strings.Join(e.Problems, "\n")
}

// Verify checks the store at path and changes nothing. Others may write
// meanwhile: every rule that it checks holds after each commit, and none is
// undone by a later one, so it needs no one snapshot.
func Verify(ctx context.Context, path string, meter Meter) (Contents, error) {
	v := &verifier{ctx: ctx, meter: meter}
	contents, err := v.run(path)
	switch {
	case ctx.Err() != nil:
		return Contents{}, ctx.Err()
	case errors.Is(err, errForeign) && beginsLikeExport(path):
		return Contents{}, Mistake("%q holds JSON, like an export, and is no store or backup: load an export with `duly import`", path)
	case errors.Is(err, errForeign), errors.Is(err, errBlank):
		v.fault("it is not a Duly store or backup, or its beginning is destroyed")
	case errors.Is(explain(err), errDamaged):
		v.fault("it cannot be read to its end: %s", strings.TrimPrefix(err.Error(), errDamaged.Error()+" "))
	case err != nil:
		return Contents{}, fmt.Errorf("verify %q: %w", path, explain(err))
	}
	if len(v.problems) > 0 {
		return Contents{}, &DamageError{Problems: v.problems}
	}
	return contents, nil
}

func beginsLikeExport(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false // opening a pipe would wait
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, smallestDatabase))
	return strings.HasPrefix(strings.TrimLeft(string(start), "\ufeff \t\r\n"), `{"`)
}

type verifier struct {
	ctx      context.Context
	meter    Meter
	conn     *conn
	problems []string

	head  dcb.Position
	types map[int64]typeName
	// tagRows and keyedEvents count what was found in the indexes by way of the events.
	tagRows, keyedEvents int64
}

type typeName struct{ stream, name string }

func (v *verifier) fault(format string, args ...any) {
	if len(v.problems) < maxProblems {
		v.problems = append(v.problems, fmt.Sprintf(format, args...))
	}
}

// goOn is false once more searching is of no use.
func (v *verifier) goOn() bool { return v.ctx.Err() == nil && len(v.problems) < maxProblems }

func (v *verifier) run(path string) (contents Contents, err error) {
	if _, v.conn, err = connectReadOnly(path); err != nil {
		return contents, err
	}
	defer v.conn.close()
	// Without its tables and sound pages, nothing else can be trusted.
	for _, check := range []func() error{v.checkSchema, v.checkPages} {
		if err := check(); err != nil || len(v.problems) > 0 {
			return contents, err
		}
	}
	if contents, err = v.conn.contents(); err != nil {
		return contents, err
	}
	v.head = dcb.Position(contents.Events)
	for _, check := range []func() error{v.checkTypes, v.checkEvents, v.checkTagRows, v.checkKeyRows, v.checkPositions} {
		if err := check(); err != nil {
			return contents, err
		}
	}
	return contents, nil
}

func (v *verifier) checkSchema() error {
	model, err := connectScratch(schema)
	if err != nil {
		return err
	}
	defer model.close()
	want, err := model.definitions()
	if err != nil {
		return err
	}
	got, err := v.conn.definitions()
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if definition, found := got[name]; !found {
			v.fault("the %s is missing", name)
		} else if definition != want[name] {
			v.fault("the %s was altered", name)
		}
	}
	return nil
}

func (c *conn) definitions() (map[string]string, error) {
	definitions := map[string]string{}
	err := c.query("SELECT type || ' ' || name, sql FROM sqlite_schema", func(r row) bool {
		definitions[r.text(0)] = strings.Join(strings.Fields(r.text(1)), " ")
		return true
	})
	return definitions, err
}

// checkPages is one long statement, so it alone is given the context.
func (v *verifier) checkPages() error {
	v.meter.tell("checking pages", 0, 0)
	rows, err := v.conn.driver.(driver.QueryerContext).QueryContext(v.ctx, "PRAGMA integrity_check", nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	for r := make(row, 1); ; {
		if err := rows.Next(r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for line := range strings.SplitSeq(r.text(0), "\n") {
			if line != "ok" && !strings.HasPrefix(line, "***") {
				v.fault("SQLite reports: %s", line)
			}
		}
	}
}

// checkPositions checks what else points into the log.
func (v *verifier) checkPositions() error {
	const head = "(SELECT coalesce(max(position), 0) FROM events)"
	const replicaHead = "CASE WHEN json_valid(value) THEN value ->> 'head' END"
	return errors.Join(
		v.conn.query("SELECT name, position, "+head+" FROM bookmarks WHERE position NOT BETWEEN 0 AND "+head, func(r row) bool {
			v.fault("bookmark %.80q is at %d, and the log ends at %d", r.text(0), r.integer(1), r.integer(2))
			return v.goOn()
		}),
		v.conn.query("SELECT name, token FROM leases WHERE token < 1", func(r row) bool {
			v.fault("lease %.80q has token %d, and tokens count from 1", r.text(0), r.integer(1))
			return v.goOn()
		}),
		v.conn.query("SELECT "+replicaHead+", "+head+" FROM meta WHERE name = 'replica'", func(r row) bool {
			if r.integer(0) != r.integer(1) {
				v.fault("the cluster wrote %d events, and the log ends at %d", r.integer(0), r.integer(1))
			}
			return false
		}),
	)
}

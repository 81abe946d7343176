package maintenance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/ops"
)

const maxProblems = 100

// Verify checks the store at path and changes nothing. Others may write
// meanwhile: every rule that it checks holds after each commit, and none is
// undone by a later one, so it needs no one snapshot.
func Verify(ctx context.Context, path string, progress ops.ProgressFunc) (ops.Contents, error) {
	v := &verifier{ctx: ctx, progress: progress}
	contents, err := v.run(path)
	switch {
	case ctx.Err() != nil:
		return ops.Contents{}, ctx.Err()
	case errors.Is(err, eventlog.ErrForeign) && beginsLikeExport(path):
		return ops.Contents{}, eventlog.Mistake(
			"%q holds JSON, like an export, and is no store or backup: load an export with `duly import`", path)
	case errors.Is(err, eventlog.ErrForeign), errors.Is(err, eventlog.ErrBlank):
		v.addProblem("it is not a Duly store or backup, or its beginning is destroyed")
	case errors.Is(eventlog.Explain(err), eventlog.ErrDamaged):
		v.addProblem("it cannot be read to its end: %s", strings.TrimPrefix(err.Error(), eventlog.ErrDamaged.Error()+" "))
	case err != nil:
		return ops.Contents{}, fmt.Errorf("verify %q: %w", path, eventlog.Explain(err))
	}
	if len(v.problems) > 0 {
		return ops.Contents{}, &ops.DamageError{Problems: v.problems}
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
	start, _ := io.ReadAll(io.LimitReader(file, eventlog.SmallestDatabase))
	return strings.HasPrefix(strings.TrimLeft(string(start), "\ufeff \t\r\n"), `{"`)
}

type verifier struct {
	ctx      context.Context
	progress ops.ProgressFunc
	conn     *eventlog.Conn
	problems []string // up to maxProblems

	// Earlier checks leave these for later ones.
	head  dcb.Position       // when the check began; later events are left out
	types map[int64]typeName // by id
	// tagRows and keyedEvents count what was found in the indexes by way of the events.
	tagRows, keyedEvents int64
}

type typeName struct{ stream, name string }

func (v *verifier) addProblem(format string, args ...any) {
	if len(v.problems) < maxProblems {
		v.problems = append(v.problems, fmt.Sprintf(format, args...))
	}
}

// shouldContinue is false once more searching is of no use.
func (v *verifier) shouldContinue() bool { return v.ctx.Err() == nil && len(v.problems) < maxProblems }

func (v *verifier) run(path string) (contents ops.Contents, err error) {
	if _, v.conn, err = eventlog.ConnectReadOnly(path); err != nil {
		return contents, err
	}
	defer v.conn.Close()
	// Without its tables and sound pages, nothing else can be trusted.
	for _, check := range []func() error{v.checkSchema, v.checkPages} {
		if err := check(); err != nil || len(v.problems) > 0 {
			return contents, err
		}
	}
	if contents, err = contentsOf(v.conn); err != nil {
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
	model, err := eventlog.ConnectScratch(eventlog.Schema)
	if err != nil {
		return err
	}
	defer model.Close()
	want, err := definitionsOf(model)
	if err != nil {
		return err
	}
	got, err := definitionsOf(v.conn)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if definition, found := got[name]; !found {
			v.addProblem("the %s is missing", name)
		} else if definition != want[name] {
			v.addProblem("the %s was altered", name)
		}
	}
	return nil
}

func definitionsOf(c *eventlog.Conn) (map[string]string, error) {
	definitions := map[string]string{}
	err := c.Query("SELECT type || ' ' || name, sql FROM sqlite_schema", func(r eventlog.Row) bool {
		definitions[r.Text(0)] = strings.Join(strings.Fields(r.Text(1)), " ")
		return true
	})
	return definitions, err
}

func (v *verifier) checkPages() error {
	report(v.progress, "checking pages", 0, 0)
	return v.conn.CheckPages(v.ctx, func(problem string) { v.addProblem("SQLite reports: %s", problem) })
}

// checkPositions checks what else points into the log.
func (v *verifier) checkPositions() error {
	const head = "(SELECT coalesce(max(position), 0) FROM events)"
	const replicaHead = "CASE WHEN json_valid(value) THEN value ->> 'head' END"
	return errors.Join(
		v.conn.Query("SELECT name, position, "+head+" FROM bookmarks WHERE position NOT BETWEEN 0 AND "+head, func(r eventlog.Row) bool {
			v.addProblem("bookmark %.80q is at %d, and the log ends at %d", r.Text(0), r.Integer(1), r.Integer(2))
			return v.shouldContinue()
		}),
		v.conn.Query("SELECT name, token FROM leases WHERE token < 1", func(r eventlog.Row) bool {
			v.addProblem("lease %.80q has token %d, and tokens count from 1", r.Text(0), r.Integer(1))
			return v.shouldContinue()
		}),
		v.conn.Query("SELECT "+replicaHead+", "+head+" FROM meta WHERE name = 'replica'", func(r eventlog.Row) bool {
			if r.Integer(0) != r.Integer(1) {
				v.addProblem("the cluster wrote %d events, and the log ends at %d", r.Integer(0), r.Integer(1))
			}
			return false
		}),
	)
}

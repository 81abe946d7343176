package dulytest

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/readmodel/sqlmodel"
)

// A SQLModelTest tests a SQL read model on the database that it was given.
type SQLModelTest struct {
	Running[*SQLModelTest]
	model *sqlmodel.Model
	// queries are those of the ThenQuery so far.
	queries []string
}

// SQLModel begins a test of a SQL read model, and empties its tables. Under
// [CheckCrashes] the process also dies before and after each of its commits.
func SQLModel(t testing.TB, model *sqlmodel.Model) *SQLModelTest {
	t.Helper()
	test := &SQLModelTest{model: model}
	r := newHarnessOf(t, model)
	test.harness, test.self = r, test
	// Any rows are ahead of the empty log, so this resets them.
	r.must(r.boot())
	outcome, err := r.step(r.indexOf(r.subject()))
	r.must(err)
	r.must(outcome.Err)
	r.shutDown()
	return test
}

// WhenRebuilt runs the model's Reset and replays the log. It fails if the query
// of an earlier ThenQuery then gives other rows, as when Reset forgets a table or
// a handler reads the clock.
func (m *SQLModelTest) WhenRebuilt() *SQLModelTest {
	r := m.harness
	r.t.Helper()
	m.WhenSettled()
	before := m.rows(m.queries...)
	m.WhenInstructed(ops.Instruction{Action: ops.Rebuild})
	if after := m.rows(m.queries...); !slices.Equal(before, after) {
		r.must(fmt.Errorf("the same events gave other rows after the rebuild (-before +after):%s\n"+
			"Reset must empty every table, and handlers must depend on nothing but event and rows", diff(before, after)))
	}
	r.must(r.waitOf(r.subject()).outcome.Err)
	return m
}

// ThenQuery asserts what a query gives, in its order. Values compare by their JSON
// as the driver gives them, with bytes as text and times in UTC. It holds after a
// crash too, so [CheckCrashes] applies it to every run.
func (m *SQLModelTest) ThenQuery(query string, rows ...[]any) *SQLModelTest {
	r := m.harness
	r.t.Helper()
	r.then()
	want := make([]string, len(rows))
	for i, row := range rows {
		want[i] = sqlRowLine(row)
	}
	if got := m.rows(query); !slices.Equal(want, got) {
		r.must(fmt.Errorf("the rows of %q differ (-want +got):%s", query, diff(want, got)))
	}
	m.queries = append(m.queries, query)
	return m
}

// ThenFailed asserts that the last When met an error that holds the text.
func (m *SQLModelTest) ThenFailed(text string) *SQLModelTest {
	m.harness.t.Helper()
	m.harness.expectFailure(m.harness.subject(), text)
	return m
}

func (m *SQLModelTest) rows(queries ...string) (lines []string) {
	m.harness.t.Helper()
	ctx := context.Background()
	_, err := m.model.Read(ctx, func(tx sqlmodel.Tx) error {
		lines = nil
		for _, query := range queries {
			found, err := querySQLRows(ctx, tx, query)
			if err != nil {
				return fmt.Errorf("query %q: %w", query, err)
			}
			lines = append(lines, found...)
		}
		return nil
	})
	m.harness.must(err)
	return lines
}

func querySQLRows(ctx context.Context, tx sqlmodel.Tx, query string) (lines []string, err error) {
	rows, err := tx.QueryxContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		row, err := rows.SliceScan()
		if err != nil {
			return nil, err
		}
		lines = append(lines, sqlRowLine(row))
	}
	return lines, rows.Err()
}

func sqlRowLine(row []any) string {
	values := slices.Clone(row)
	for i, value := range values {
		switch value := value.(type) {
		case []byte:
			values[i] = string(value)
		case time.Time:
			values[i] = value.UTC()
		}
	}
	return jsonText(values)
}

var _ processor.CommitWatcher = (*backend)(nil)

// AroundCommit makes both sides of a SQL model's commit points to crash at.
func (b *backend) AroundCommit(ctx context.Context, model string, commit func() error) error {
	passPoint := func(side string) (died bool) {
		// A commit that the test's own read brings about has no step to recover it.
		if b.crash == nil || ctx.Done() != b.life.Done() {
			return false
		}
		b.crash.points = append(b.crash.points, fmt.Sprintf("%s %s commits its rows", side, model))
		if len(b.crash.points)-1 == b.crash.crashAt {
			b.kill()
		}
		return b.life.Err() != nil
	}
	died := passPoint("before")
	if died {
		return errKilled
	}
	err := commit()
	died = passPoint("after")
	if died {
		return errKilled
	}
	return err
}

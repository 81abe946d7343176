package sqlmodel_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/readmodel/sqlmodel"
)

// restore replaces the store by one that holds only these events, and no leases.
func (s *site) restore(events []dcb.Record) {
	s.store = apptest.NewStore(s)
	_, err := s.store.Append(s.Context(), dcb.AppendRequest{Events: events})
	apptest.Must(s, err)
}

// built leaves rows with one too many, which only a rebuild removes.
func (s *site) built(jobs ...string) {
	i := s.start(duly.Config{})
	i.expect(jobs...)
	i.stop()
	s.exec(`INSERT INTO jobs VALUES (0, 'stray')`)
}

func TestAnOperatorsRebuildHappensOnce(t *testing.T) {
	everywhere(t, func(s *site) {
		s.add("a", "b")
		s.built("a", "b")
		i := s.start(duly.Config{})
		i.expect("stray", "a", "b")
		i.tell(ops.Rebuild, "")
		i.expect("a", "b")
		i.stop()
		s.built("a", "b")
		s.start(duly.Config{}).expect("stray", "a", "b")
	})
}

func TestANewVersionIsRebuilt(t *testing.T) {
	everywhere(t, func(s *site) {
		s.add("a")
		s.built("a")
		s.Version++
		s.start(duly.Config{}).expect("a")
	})
}

func TestANewHandlerRebuildsOnlyIfItMissedEvents(t *testing.T) {
	everywhere(t, func(s *site) {
		both := []sqlmodel.Handler{sqlmodel.On(insertJob), sqlmodel.On(deleteJob)}
		s.add("a", "b")
		s.built("a", "b")
		i := s.start(duly.Config{}, both...)
		i.expect("stray", "a", "b")
		i.stop()

		apptest.Put(s, s.store, done("a"), added{Job: "c"})
		s.built("stray", "a", "b", "c")
		s.start(duly.Config{}, both...).expect("b", "c")
	})
}

func TestARestoredLogLeadsToARebuild(t *testing.T) {
	for name, since := range map[string][]string{"shorter": nil, "as long": {"x"}, "longer": {"x", "y"}} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(s *site) {
				backup := s.add("a").Events
				s.add("lost")
				s.built("a", "lost")
				s.restore(backup)
				if since != nil {
					s.add(since...)
				}
				s.start(duly.Config{}).expect(append([]string{"a"}, since...)...)
			})
		})
	}
}

func TestADatabaseThatLostItsTablesIsBuiltAgain(t *testing.T) {
	everywhere(t, func(s *site) {
		s.add("a")
		i := s.build(duly.Config{})
		i.step()
		s.exec(`DROP TABLE jobs; DROP TABLE duly_read_models`)
		apptest.Must(s, i.step().Err)
		i.expect("a")
	})
}

func TestReadersWaitForAHalfBuiltModelWhichResumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, sqlmodel.Shared, openSQLite(t))
		s.BatchSize = 2
		s.add("a", "b", "c", "d", "e")
		s.built("a", "b", "c", "d", "e")
		holder, standby := s.build(duly.Config{}), s.start(reader)
		holder.tell(ops.Rebuild, "")
		holder.step()
		apptest.Equal(t, "the position in the status", holder.Status("Jobs").Position, 2)
		holder.stop()

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if jobs, err := standby.jobsAt(ctx, 1); !errors.Is(err, sqlmodel.ErrRebuilding) || !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("a read of half a model gave %q, %v", jobs, err)
		}
		apptest.Equal(t, "what the next holder handles", s.drain(), 3)
		standby.expect("a", "b", "c", "d", "e")
	})
}

func (s *site) drain() (handled int) {
	for i := s.build(duly.Config{}); ; {
		outcome := i.step()
		apptest.Must(s, outcome.Err)
		handled += outcome.Handled
		if outcome.Delay > 0 {
			return handled
		}
	}
}

func TestAReadThatARebuildOvertakesIsRepeated(t *testing.T) {
	everywhere(t, func(s *site) {
		s.add("a", "b")
		i := s.build(duly.Config{})
		i.step()
		var jobs []string
		overtaken := false
		_, err := i.Read(s.Context(), func(tx sqlmodel.Tx) error {
			if !overtaken {
				overtaken = true
				i.tell(ops.Rebuild, "")
				apptest.Must(s, i.step().Err)
			}
			return tx.SelectContext(s.Context(), &jobs, `SELECT job FROM jobs ORDER BY seq`)
		})
		apptest.Must(s, err)
		apptest.Same(s, "the rows", jobs, "a", "b")
	})
}

func TestAReadSeesOneSnapshot(t *testing.T) {
	everywhere(t, func(s *site) {
		s.add("a")
		i := s.build(duly.Config{})
		i.step()
		var jobs []string
		position, err := i.Read(s.Context(), func(tx sqlmodel.Tx) error {
			s.add("b")
			apptest.Equal(s, "what the writer handled", i.step().Handled, 1)
			return tx.SelectContext(s.Context(), &jobs, `SELECT job FROM jobs`)
		})
		apptest.Must(s, err)
		apptest.Same(s, "the rows", jobs, "a")
		apptest.Equal(s, "the position", position, 1)
	})
}

func TestARebuildThatFailsAtOnceKeepsTheOldRows(t *testing.T) {
	everywhere(t, func(s *site) {
		s.add("a", "b")
		s.built("a", "b")
		s.Version++
		i := s.start(duly.Config{}, sqlmodel.On(func(ctx context.Context, tx sqlmodel.Tx, e dcb.Event[added]) error {
			if e.Data.Job == "b" {
				return errors.New("a slip in version 2")
			}
			return insertJob(ctx, tx, e)
		}))
		_, err := i.jobsAt(s.Context(), 0)
		says(s, err, "a slip in version 2")
		i.stop()
		apptest.Same(s, "the rows", s.raw(), "stray", "a", "b")
	})
}

package sqlmodel_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/readmodel/sqlmodel"
)

func TestEachEventIsAppliedOnceAcrossRestarts(t *testing.T) {
	everywhere(t, func(s *site) {
		s.BatchSize = 7
		var want []string
		for round := range 5 {
			i := s.start(duly.Config{})
			for n := range 20 {
				want = append(want, fmt.Sprint(round, "'; --", n))
				s.add(want[len(want)-1])
			}
			i.stop()
		}
		s.start(duly.Config{}).expect(want...)
	})
}

func TestABatchThatIsCutOffLeavesNeitherRowsNorPosition(t *testing.T) {
	everywhere(t, func(s *site) {
		s.add("a")
		entered := make(chan struct{})
		first := s.start(duly.Config{}, sqlmodel.On(func(ctx context.Context, tx sqlmodel.Tx, e dcb.Event[added]) error {
			if e.Data.Job == "c" {
				close(entered)
				<-ctx.Done()
			}
			return insertJob(ctx, tx, e)
		}))
		first.expect("a")
		s.add("b", "c")
		<-entered
		ended, cancel := context.WithCancel(s.Context())
		cancel()
		_ = first.Stop(ended) // it may name the handler as still running
		first.stop()
		apptest.Same(s, "the rows", s.raw(), "a")
		s.start(duly.Config{}).expect("a", "b", "c")
	})
}

func TestABadEventStallsTheModelUntilItIsSkipped(t *testing.T) {
	poison := errors.New("poison")
	for name, fail := range map[string]func(context.Context, sqlmodel.Tx) error{
		"poison": func(context.Context, sqlmodel.Tx) error { return poison },
		"panic":  func(context.Context, sqlmodel.Tx) error { panic("at the third") },
		"absent": func(ctx context.Context, tx sqlmodel.Tx) error {
			_, err := tx.ExecContext(ctx, `DELETE FROM absent`)
			return err
		},
	} {
		everywhere(t, func(s *site) {
			i := s.start(duly.Config{}, sqlmodel.On(func(ctx context.Context, tx sqlmodel.Tx, e dcb.Event[added]) error {
				if err := insertJob(ctx, tx, e); err != nil || e.Data.Job != "bad" {
					return err
				}
				return fail(ctx, tx)
			}))
			i.expect()
			events := s.add("a", "b", "bad", "c").Events
			_, err := i.jobsAt(s.Context(), 4)
			says(s, err, name)
			if name == "poison" && !errors.Is(err, poison) {
				s.Errorf("the error %v does not wrap the handler's", err)
			}
			apptest.Equal(s, "the stalled event", i.Status("Jobs").StalledOn, events[2].ID)
			jobs, err := i.jobsAt(s.Context(), 2)
			apptest.Must(s, err)
			apptest.Same(s, "the rows before the bad event", jobs, "a", "b")

			i.tell(ops.Skip, events[2].ID)
			i.expect("a", "b", "c")
			i.tell(ops.Rebuild, "")
			i.expect("a", "b", "c")
		})
	}
}

func TestARefusedCommitIsTracedToItsEvent(t *testing.T) {
	everywhere(t, func(s *site) {
		s.Reset = `CREATE TABLE known (job TEXT PRIMARY KEY); INSERT INTO known VALUES ('a'), ('b');
			CREATE TABLE jobs (seq BIGINT, job TEXT REFERENCES known DEFERRABLE INITIALLY DEFERRED)`
		i := s.build(duly.Config{})
		i.step()
		events := s.add("a", "unknown", "b").Events
		says(s, i.step().Err, "commit")
		apptest.Must(s, i.step().Err)
		apptest.Equal(s, "the stalled event", i.step().StalledOn, events[1].ID)
		i.tell(ops.Skip, events[1].ID)
		i.expect("a", "b")
	})
}

func TestAStallAfterARestartShowsItsTrueLag(t *testing.T) {
	s := newSite(t, sqlmodel.Local, openSQLite(t))
	s.add("a", "b")
	s.built("a", "b")
	s.add("c")
	i := s.build(duly.Config{}, sqlmodel.On(func(context.Context, sqlmodel.Tx, dcb.Event[added]) error { return errors.New("poison") }))
	says(t, i.step().Err, "poison")
	apptest.Equal(t, "the lag", i.Status("Jobs").Lag, 1)
}

func TestADatabaseThatIsDownIsNoEventsFault(t *testing.T) {
	s := newSite(t, sqlmodel.Local, openSQLite(t))
	s.add("a")
	outcome := s.build(duly.Config{}, sqlmodel.On(func(context.Context, sqlmodel.Tx, dcb.Event[added]) error {
		return errors.Join(s.DB.Close(), errors.New("connection reset"))
	})).step()
	says(t, outcome.Err, "does not answer")
	apptest.Equal(t, "the stalled event", outcome.StalledOn, "")
}

func TestAStoppedModelEndsTheWait(t *testing.T) {
	everywhere(t, func(s *site) {
		i := s.start(duly.Config{})
		i.expect()
		i.tell(ops.Stop, "")
		_, err := i.jobsAt(s.Context(), s.add("a").Position)
		says(s, err, `stopped by "operator"`)
		i.tell(ops.Restart, "")
		i.expect("a")
	})
}

func TestIdlenessAndOtherEventsWriteNothing(t *testing.T) {
	for _, scope := range []sqlmodel.Scope{sqlmodel.Local, sqlmodel.Shared} {
		synctest.Test(t, func(t *testing.T) {
			s := newSite(t, scope, openSQLite(t))
			var appends atomic.Int64
			log := s.store
			faulty := &apptest.Faulty{Backend: log}
			faulty.OnAppend = func(ctx context.Context, requests []dcb.AppendRequest, next apptest.AppendFunc) ([]dcb.Result, error) {
				appends.Add(1)
				return next(ctx, requests...)
			}
			s.store = faulty
			s.add("a")
			i := s.start(duly.Config{})
			i.expect("a")
			watcher, err := s.DB.Connx(t.Context())
			apptest.Must(t, err)
			defer watcher.Close()
			writes := func() (count int64) {
				apptest.Must(t, watcher.GetContext(t.Context(), &count, `PRAGMA data_version`))
				return count + appends.Load()
			}
			before := writes()
			for range 20 {
				noise := apptest.Put(t, log, apptest.Noise{})
				position, err := i.ReadAt(t.Context(), noise.Position, func(sqlmodel.Tx) error { return nil })
				apptest.Must(t, err)
				apptest.Equal(t, "the position", position, noise.Position)
				apptest.Pass(time.Minute)
			}
			apptest.Equal(t, "the count of writes", writes(), before)
			apptest.Equal(t, "the lag", i.Status("Jobs").Lag, 0)
		})
	}
}

func TestEachInstanceKeepsItsLocalModel(t *testing.T) {
	s := newSite(t, sqlmodel.Local, openSQLite(t))
	s.add("a")
	first := s.start(reader)
	s.DB = openSQLite(t)
	s.DB.SetMaxOpenConns(1)
	unstarted := s.build(duly.Config{})
	s.add("b")
	first.expect("a", "b")
	unstarted.expect("a", "b")
}

func TestProcessesThatShareALocalFileApplyEachEventOnce(t *testing.T) {
	s := newSite(t, sqlmodel.Local, openSQLite(t))
	first, second := s.start(duly.Config{}), s.start(duly.Config{})
	var want []string
	for n := range 30 {
		want = append(want, fmt.Sprint(n))
		s.add(want[n])
	}
	first.expect(want...)
	second.expect(want...)
}

func TestBuildNamesEachMistake(t *testing.T) {
	model := sqlmodel.New("Jobs", sqlmodel.Config{BatchSize: -1})
	_, err := duly.Build(apptest.NewStore(t), duly.Config{Name: "test", Features: []duly.Feature{func(b *duly.Builder) { b.Add(model) }}})
	for _, want := range []string{"set DB", "set Scope", "set Reset", "negative", "no handlers"} {
		says(t, err, want)
	}
	_, err = sqlmodel.New("Stray", sqlmodel.Config{}).Read(t.Context(), nil)
	says(t, err, "belongs to no app")
}

func TestThePackageLinksNoDriver(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	apptest.Must(t, err)
	if deps := string(out); strings.Contains(deps, "sqlite") || strings.Contains(deps, "pgx") || !strings.Contains(deps, "sqlx") {
		t.Errorf("it depends on:\n%s", deps)
	}
}

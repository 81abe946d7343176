package sqlmodel_test

import (
	"context"
	"errors"
	"testing"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/processor"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
	"github.com/duly-go/duly/readmodel/sqlmodel"
)

func TestAnInstanceWithoutTheLeaseWaitsForTheHolder(t *testing.T) {
	shared(t, func(s *site) {
		bad := sqlmodel.On(func(ctx context.Context, tx sqlmodel.Tx, e dcb.Event[added]) error {
			if e.Data.Job == "bad" {
				return errors.New("poison")
			}
			return insertJob(ctx, tx, e)
		})
		standby := s.start(reader, bad)
		s.start(duly.Config{Instance: "holder"}, bad)
		s.add("a")
		apptest.Put(s, s.store, apptest.Noise{})
		standby.expect("a")

		result := s.add("bad", "b")
		_, err := standby.jobsAt(s.Context(), result.Position)
		says(s, err, `on instance "holder"`)
		says(s, err, "poison")
		standby.tell(ops.Skip, result.Events[0].ID)
		standby.expect("a", "b")
	})
}

func TestAWaitWithoutAHolderEndsWithItsApp(t *testing.T) {
	shared(t, func(s *site) {
		standby := s.start(reader)
		ended := make(chan error)
		go func() {
			_, err := standby.jobsAt(s.Context(), 0)
			ended <- err
		}()
		standby.stop()
		if err := <-ended; !errors.Is(err, processor.ErrStopping) {
			s.Errorf("error = %v", err)
		}
	})
}

func TestAnOustedHolderWritesNothing(t *testing.T) {
	shared(t, func(s *site) {
		log := s.store
		paused := &apptest.Faulty{Backend: log}
		s.store = paused
		ousted := s.build(duly.Config{})
		s.store = log
		successor := s.build(duly.Config{})
		s.add("a")
		apptest.Must(s, ousted.step().Err)

		// Between the old holder's read of its checkpoint and its write, the lease passes on.
		// The successor writes no row, so the position alone would let the write in.
		s.add("b")
		paused.AfterRead = func(request dcb.ReadRequest) error {
			if len(request.Query[0].Types) == 1 && request.Query[0].Types[0] == "Added" {
				paused.AfterRead = nil
				paused.Revoke(false)
				s.exec(`ALTER TABLE jobs RENAME TO hidden`)
				says(s, successor.step().Err, "jobs")
				s.exec(`ALTER TABLE hidden RENAME TO jobs`)
			}
			return nil
		}
		apptest.Put(s, log, noise(2500)...) // so that it reads from the store
		apptest.Equal(s, "what the ousted holder handled", ousted.step().Handled, 0)
		apptest.Equal(s, "whether it then resigns", ousted.step().Resigned, true)
		apptest.Same(s, "the rows", s.raw(), "a")
		successor.expect("a", "b")
	})
}

func noise(count int) []dcb.Payload {
	events := make([]dcb.Payload, count)
	for i := range events {
		events[i] = apptest.Noise{}
	}
	return events
}

func TestALowerTokenAfterARestoreStillWrites(t *testing.T) {
	shared(t, func(s *site) {
		events := s.add("a").Events
		for range 3 {
			i := s.build(duly.Config{})
			apptest.Must(s, i.step().Err)
			i.stop()
		}
		s.exec(`INSERT INTO jobs VALUES (0, 'not rebuilt')`)
		s.restore(events)
		s.add("b")
		s.start(duly.Config{}).expect("not rebuilt", "a", "b")
	})
}

func TestAnOlderBuildLeavesNewerRowsAlone(t *testing.T) {
	shared(t, func(s *site) {
		s.add("a")
		s.Version = 2
		newer := s.start(duly.Config{})
		newer.expect("a")
		newer.stop()

		s.Version = 1
		older := s.build(duly.Config{})
		s.add("b")
		outcome := older.step()
		says(s, outcome.Err, "newer than this build's")
		apptest.Equal(s, "whether it gives up the lease", outcome.Resigned, true)
		_, err := older.jobsAt(s.Context(), 0)
		says(s, err, "instruct a rebuild")
		apptest.Same(s, "the rows", s.raw(), "a")

		older.tell(ops.Rebuild, "")
		older.expect("a", "b")
	})
}

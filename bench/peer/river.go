package peer

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
)

// A RiverTuning holds those of River's settings whose best value depends on the
// work and the machine.
type RiverTuning struct {
	Workers int
	Poll    time.Duration
	// PollOnly turns off the listener, which on SQLite polls a table of its own.
	PollOnly bool
	// Cooldown is the least time between two fetches; 0 is River's minimum. A longer
	// one makes fetches fewer and larger.
	Cooldown time.Duration
}

// RiverTunings returns the settings worth trying.
func RiverTunings() []RiverTuning {
	return []RiverTuning{
		{Workers: 2_000, Poll: time.Millisecond},
		{Workers: 2_000, Poll: time.Millisecond, PollOnly: true},
		{Workers: 2_000, Poll: 20 * time.Millisecond, PollOnly: true},
		{Workers: 500, Poll: time.Millisecond, PollOnly: true},
		{Workers: river.QueueNumWorkersMax, Poll: time.Millisecond, PollOnly: true},
	}
}

// RiverTuningsFor returns the settings worth trying when the work sets the number of workers.
func RiverTuningsFor(workers int) []RiverTuning {
	return []RiverTuning{
		{Workers: workers, Poll: time.Millisecond},
		{Workers: workers, Poll: time.Millisecond, PollOnly: true},
		{Workers: workers, Poll: 20 * time.Millisecond, PollOnly: true},
		{Workers: workers, Poll: 5 * time.Millisecond, PollOnly: true, Cooldown: 5 * time.Millisecond},
		{Workers: workers, Poll: 20 * time.Millisecond, PollOnly: true, Cooldown: 20 * time.Millisecond},
	}
}

func (t RiverTuning) cooldown() time.Duration { return cmp.Or(t.Cooldown, river.FetchCooldownMin) }

func (t RiverTuning) String() string {
	return fmt.Sprintf("%d workers, polling every %s, PollOnly %t, a cooldown of %s", t.Workers, t.Poll, t.PollOnly, t.cooldown())
}

type job struct {
	Job string `json:"job"`
}

func (job) Kind() string { return "job" }

// River is a River client on SQLite. It is spared leader election, maintenance
// and job timeouts, which a deployment would run.
type River struct {
	db     *sql.DB
	client *river.Client[*sql.Tx]
}

// OpenRiver creates River's tables in dir. Each job only calls work.
func OpenRiver(ctx context.Context, dir string, tuning RiverTuning, work func()) (*River, error) {
	db, err := openWriter(dir, "")
	if err != nil {
		return nil, err
	}
	client, err := newClient(ctx, riversqlite.New(db), tuning, work)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &River{db, client}, nil
}

func newClient(ctx context.Context, driver *riversqlite.Driver, tuning RiverTuning, work func()) (*river.Client[*sql.Tx], error) {
	logger := slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: logger})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[job]) error {
		work()
		return nil
	}))
	return river.NewClient(driver, &river.Config{
		Workers: workers, Logger: logger,
		Queues:        map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: tuning.Workers}},
		FetchCooldown: tuning.cooldown(), FetchPollInterval: tuning.Poll, PollOnly: tuning.PollOnly,
		JobTimeout: -1, LeaderElectionDisabled: true,
	})
}

// Insert commits one job.
func (r *River) Insert(id string) error {
	_, err := r.client.Insert(context.Background(), job{id}, nil)
	return err
}

// Fill commits many jobs.
func (r *River) Fill(ctx context.Context, ids []string) error {
	for chunk := range slices.Chunk(ids, 1_000) {
		jobs := make([]river.InsertManyParams, len(chunk))
		for i, id := range chunk {
			jobs[i].Args = job{id}
		}
		if _, err := r.client.InsertManyFast(ctx, jobs); err != nil {
			return err
		}
	}
	return nil
}

// Start begins to work jobs.
func (r *River) Start() error { return r.client.Start(context.Background()) }

// Stop commits the outcome of every job that has begun. A running client would
// leave the last few until a timer fires.
func (r *River) Stop() error { return r.client.Stop(context.Background()) }

// Completed counts the jobs that are stored as completed.
func (r *River) Completed() (count int, err error) {
	err = r.db.QueryRow("SELECT count(*) FROM river_job WHERE state = 'completed'").Scan(&count)
	return count, errors.Join(err, checkDurability(r.db))
}

// Close stops the client and closes the file.
func (r *River) Close() error { return errors.Join(r.Stop(), r.db.Close()) }

package schedule_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/automation/schedule"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/ops"
)

type DayClosed struct {
	Day string `json:"day"`
}

func (DayClosed) EventType() string { return "DayClosed" }

// The clocks of Brussels jump from 02:00 to 03:00 on 29 March 2026.
func Example() {
	ran := make(chan time.Time, 3)
	closeDay := schedule.New("CloseDay",
		schedule.Config{Cron: "30 2 * * *", Zone: "Europe/Brussels", Missed: schedule.RunAll},
		func(ctx context.Context, w *automation.Writer, tick schedule.Tick) error {
			yesterday := tick.At.AddDate(0, 0, -1).Format(time.DateOnly)
			_, err := w.Raise(ctx, DayClosed{Day: yesterday}, tick.Key("day-closed"))
			ran <- tick.At
			return err
		})

	ctx := context.Background()
	folder, err := os.MkdirTemp("", "duly")
	check(err)
	defer os.RemoveAll(folder)
	backend, err := sqlite.Open(ctx, filepath.Join(folder, "books.db"))
	check(err)
	defer backend.Close()

	var day atomic.Int64
	app, err := duly.Build(backend, duly.Config{
		Name:     "books",
		Features: []duly.Feature{func(b *duly.Builder) { b.Add(closeDay) }},
		Clock:    func() time.Time { return time.Date(2026, time.March, 27+int(day.Load()), 12, 0, 0, 0, time.UTC) },
	})
	check(err)
	check(app.Start(ctx))
	defer func() { check(app.Stop(ctx)) }()

	day.Add(3)
	check(app.Instruct(ctx, ops.Instruction{Action: ops.Sweep, Processor: "CloseDay", By: "example"}))
	for range 3 {
		fmt.Println(<-ran)
	}
	// Output:
	// 2026-03-28 02:30:00 +0100 CET
	// 2026-03-29 03:00:00 +0200 CEST
	// 2026-03-30 02:30:00 +0200 CEST
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

package schedule_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/automation"
	"github.com/duly-go/duly/automation/schedule"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

func TestATickThatRaisesNothingIsHandledOnce(t *testing.T) {
	d := newDeployment(t)
	d.deploy(d.job(hourly(schedule.RunAll)))
	if outcome := d.expect("00:59:57"); outcome.Delay != 3*time.Second {
		t.Errorf("it rests for %s, want until the tick", outcome.Delay)
	}
	d.expect("01:00:00", "01:00")
	d.deploy(d.job(hourly(schedule.RunAll)))
	d.expect("01:00:00")
	d.expect("00:30:00") // a clock set back
	d.expect("01:00:05")
}

func TestTicksCountFromTheFirstDeployment(t *testing.T) {
	d := newDeployment(t)
	first := d.now
	d.deploy(d.job(hourly(schedule.RunAll))) // never gets to step
	d.setClock("02:30:00")
	d.deploy(d.job(hourly(schedule.RunAll)))
	d.expect("02:30:00", "01:00", "02:00")
	if !d.ticks[0].Since.Equal(first) || !d.ticks[1].Since.Equal(d.ticks[0].At) {
		t.Errorf("the ticks do not join up from %s: %v", first, d.ticks)
	}
}

func TestMissedTicks(t *testing.T) {
	for missed, want := range map[schedule.Missed][]string{
		schedule.RunAll: {"02:00", "03:00", "04:00"}, schedule.RunOnce: {"04:00"}, schedule.Skip: nil,
	} {
		t.Run(string(missed), func(t *testing.T) {
			d := newDeployment(t)
			d.deploy(d.job(hourly(missed)))
			d.expect("01:01:00", "01:00")
			d.deploy(d.job(hourly(missed)))
			d.expect("04:01:01", want...)
			d.expect("05:00:00", "05:00")
		})
	}
}

func TestAFailingTick(t *testing.T) {
	for missed, want := range map[schedule.Missed]struct{ late, recovered []string }{
		schedule.RunAll:  {[]string{"01:00"}, []string{"01:00", "02:00"}},
		schedule.RunOnce: {[]string{"01:00"}, []string{"02:00"}},
		schedule.Skip:    {nil, []string{"02:00"}},
	} {
		t.Run(string(missed), func(t *testing.T) {
			d := newDeployment(t)
			d.deploy(d.job(hourly(missed)))
			d.fail = errors.New("no route")
			if outcome := d.expect("01:00:00", "01:00"); !errors.Is(outcome.Err, d.fail) || outcome.Delay != 10*time.Second {
				t.Errorf("outcome = %+v, want the failure and a backoff", outcome)
			}
			key := d.ticks[0].Key("mail")
			d.expect("01:00:10", "01:00")
			if again := d.ticks[0].Key("mail"); again != key || key.String() != "mail:Job:20260601T010000Z" {
				t.Errorf("keys = %s and %s", key, again)
			}
			outcome := d.expect("01:59:58", want.late...)
			if missed != schedule.RunAll && outcome.Delay != 2*time.Second {
				t.Errorf("it rests for %s, want until the next tick", outcome.Delay)
			}
			d.fail = nil
			d.expect("02:00:00", want.recovered...)
		})
	}
}

func TestASlowFailureDoesNotCostTheNextTickItsGrace(t *testing.T) {
	d := newDeployment(t)
	d.deploy(schedule.New("Job", hourly(schedule.Skip), func(_ context.Context, _ *automation.Writer, tick schedule.Tick) error {
		d.ticks = append(d.ticks, tick)
		d.setClock("02:00:55")
		return errors.New("timed out")
	}))
	d.expect("01:00:00", "01:00", "02:00")
}

func TestOnFailureCanStopTheSchedule(t *testing.T) {
	d := newDeployment(t)
	job := d.job(hourly(schedule.RunAll))
	job.OnFailure = func(context.Context, *automation.Writer, schedule.Tick, error) (automation.FailureAction, error) {
		return automation.StopAutomation, nil
	}
	d.deploy(job)
	d.fail = errors.New("the books do not balance")
	d.expect("01:00:00", "01:00")
	d.fail = nil
	d.expect("02:00:00")
	must(t, d.app.Instruct(t.Context(), ops.Instruction{Action: ops.Restart, Processor: "Job", By: "test"}))
	d.expect("02:00:00", "01:00", "02:00")
}

func TestAHandlerThatOnlyJustBeatsItsTimeoutIsDone(t *testing.T) {
	d := newDeployment(t)
	job := schedule.New("Job", hourly(schedule.RunAll), func(ctx context.Context, _ *automation.Writer, tick schedule.Tick) error {
		d.ticks = append(d.ticks, tick)
		<-ctx.Done()
		return nil
	})
	job.HandleTimeout = time.Millisecond
	d.deploy(job)
	d.expect("01:00:00", "01:00")
	d.expect("01:30:00")
}

func TestAChangedExpressionCountsFromTheChange(t *testing.T) {
	d := newDeployment(t)
	d.deploy(d.job(hourly(schedule.RunAll)))
	d.setClock("02:25:00")
	d.deploy(d.job(schedule.Config{Cron: "*/20 * * * *", Zone: "UTC", Missed: schedule.RunAll}))
	d.expect("02:25:00", "01:00", "02:00")
	d.expect("03:00:00", "02:40", "03:00")

	d.deploy(d.job(schedule.Config{Cron: "0 * * * *", Zone: "Asia/Kolkata", Missed: schedule.RunAll}))
	d.expect("03:00:00")
	d.expect("03:45:00", "09:00")
}

func TestOnlyTheHolderBringsInItsExpression(t *testing.T) {
	d := newDeployment(t)
	d.deploy(d.job(hourly(schedule.RunAll)))
	d.expect("00:10:00")
	standby, err := build(
		d.backend,
		func() time.Time { return d.now },
		d.job(schedule.Config{Cron: "* * * * *", Zone: "UTC", Missed: schedule.RunAll}),
	)
	must(t, err)
	_, err = standby.Execute(t.Context(), dcb.Raise(DayClosed{}))
	must(t, err)
	d.expect("01:00:00", "01:00")
}

func TestOperatorsSeeDueTicksAndTheNext(t *testing.T) {
	d := newDeployment(t)
	d.deploy(d.job(hourly(schedule.RunAll)))
	d.fail = errors.New("no route")
	d.expect("02:30:00", "01:00")
	page, err := d.app.Items(t.Context(), ops.ItemsRequest{Processor: "Job"})
	must(t, err)
	var got []string
	for _, item := range page.Items {
		got = append(got, item.Status+" "+item.ID)
	}
	if diff := cmp.Diff(
		[]string{"due 2026-06-01T01:00:00Z", "due 2026-06-01T02:00:00Z", "deferred 2026-06-01T03:00:00Z"},
		got,
	); diff != "" {
		t.Error(diff)
	}
	statuses, err := d.app.Statuses(t.Context())
	must(t, err)
	if s := statuses[0]; s.Backlog != 2 || s.BacklogSince.Hour() != 1 || s.State != ops.StateFailing || s.Settings["cron"] != "0 * * * *" {
		t.Errorf("status = %+v", s)
	}
}

type countingBackend struct {
	duly.Backend
	records int
}

func (b *countingBackend) Read(ctx context.Context, request dcb.ReadRequest) (dcb.Page, error) {
	page, err := b.Backend.Read(ctx, request)
	if !request.Query[0].All { // the app's shared tail, which has a bound of its own
		b.records += len(page.Records)
	}
	return page, err
}

func TestAStartReadsTheSameHoweverManyTicksHavePassed(t *testing.T) {
	d := newDeployment(t)
	backend := &countingBackend{Backend: d.backend}
	d.backend = backend
	config := schedule.Config{Cron: "* * * * *", Zone: "UTC", Missed: schedule.RunAll}
	d.deploy(d.job(config))
	costAfter := func(ticks time.Duration) int {
		d.now = d.now.Add(ticks * time.Minute)
		d.settle()
		backend.records = 0
		d.deploy(d.job(config))
		d.settle()
		return backend.records
	}
	if few, many := costAfter(1), costAfter(60); few != many || len(d.ticks) != 61 {
		t.Errorf("a start reads %d records after one tick, and %d after %d", few, many, len(d.ticks))
	}
}

func TestRunningInstancesShareEachTickAndWriteNothingBetween(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := openBackend(t)
		var (
			mu  sync.Mutex
			got []string
		)
		config := schedule.Config{Cron: "*/2 * * * *", Zone: "UTC", Missed: schedule.Skip}
		job := schedule.New("Job", config, func(_ context.Context, w *automation.Writer, _ schedule.Tick) error {
			mu.Lock()
			defer mu.Unlock()
			got = append(got, w.Now().UTC().Format(time.TimeOnly))
			return nil
		})
		var apps []*duly.App
		for range 2 {
			app, err := build(backend, nil, job)
			must(t, err)
			must(t, app.Start(t.Context()))
			synctest.Wait()
			apps = append(apps, app)
		}
		for _, app := range apps {
			time.Sleep(135 * time.Second)
			must(t, app.Stop(t.Context()))
		}
		if diff := cmp.Diff([]string{"00:02:00", "00:04:00"}, got); diff != "" {
			t.Error(diff)
		}
		if head, err := backend.Head(t.Context()); head != 3 {
			t.Errorf("the log has %d events (%v), want the deployment and two ticks", head, err)
		}
	})
}

func TestBuildNamesEachMistake(t *testing.T) {
	d := newDeployment(t)
	for want, config := range map[string]schedule.Config{
		"set Missed to schedule.RunAll": {Cron: "@daily", Zone: "UTC"},
		"only schedule.Skip uses":       {Cron: "@daily", Zone: "UTC", Missed: schedule.RunAll, Grace: time.Hour},
		"negative Grace":                {Cron: "@daily", Zone: "UTC", Missed: schedule.Skip, Grace: -1},
		"never fires":                   {Cron: "0 0 30 2 *"},
		"expected exactly 5 fields":     {Cron: "0 30 2 * * *"},
		"0 is Sunday":                   {Cron: "0 0 * * 7"},
		"empty spec":                    {Cron: " "},
		"write an interval as":          {Cron: "@every 1h"},
		"put that in Zone":              {Cron: "TZ=UTC"},
		"set Zone to a name":            {Cron: "@daily", Zone: "Local"},
		"unknown time zone Brussels":    {Cron: "@daily", Zone: "Brussels"},
		`schedule "Job": its zone must`: {Cron: "nightly"},
	} {
		if _, err := build(d.backend, nil, d.job(config)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: error = %v, want it to say %q", config, err, want)
		}
	}
	if _, err := build(
		d.backend,
		nil,
		schedule.New("Job", hourly(schedule.Skip), nil),
	); err == nil ||
		!strings.Contains(err.Error(), "no handler") {
		t.Errorf("without a handler: error = %v", err)
	}
}

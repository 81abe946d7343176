package schedule

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"
)

func mustTime(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func TestTicksAroundClockChanges(t *testing.T) {
	for _, c := range []struct {
		name, cron, zone, after string
		want                    []string
	}{
		{"a time jumped over ticks at the jump", "30 2 * * *", "Europe/Brussels", "2026-03-28T00:00:00+01:00",
			[]string{"2026-03-28T02:30:00+01:00", "2026-03-29T03:00:00+02:00", "2026-03-30T02:30:00+02:00"}},
		{"a repeated time ticks once", "30 2 * * *", "Europe/Brussels", "2026-10-24T12:00:00+02:00",
			[]string{"2026-10-25T02:30:00+02:00", "2026-10-26T02:30:00+01:00"}},
		{"also when asked inside the repeat", "30 2 * * *", "Europe/Brussels", "2026-10-25T02:10:00+01:00",
			[]string{"2026-10-26T02:30:00+01:00"}},
		{"times in one gap merge", "0,30 2,3 * * *", "America/New_York", "2026-03-08T00:00:00-05:00",
			[]string{"2026-03-08T03:00:00-04:00", "2026-03-08T03:30:00-04:00", "2026-03-09T02:00:00-04:00"}},
		{"an hourly job runs in both repeated hours", "30 * * * *", "Europe/Brussels", "2026-10-25T02:00:00+02:00",
			[]string{"2026-10-25T02:30:00+02:00", "2026-10-25T02:30:00+01:00", "2026-10-25T03:30:00+01:00"}},
		{"an hourly job gets no extra run in spring", "30 * * * *", "Europe/Brussels", "2026-03-29T01:00:00+01:00",
			[]string{"2026-03-29T01:30:00+01:00", "2026-03-29T03:30:00+02:00"}},
		{"a missing midnight", "@daily", "America/Sao_Paulo", "2018-11-03T12:00:00-03:00",
			[]string{"2018-11-04T01:00:00-02:00", "2018-11-05T00:00:00-02:00"}},
		{"a change of half an hour", "15 2 * * *", "Australia/Lord_Howe", "2026-10-03T12:00:00+10:30",
			[]string{"2026-10-04T02:30:00+11:00", "2026-10-05T02:15:00+11:00"}},
		{"a missing day", "0 9 * * *", "Pacific/Apia", "2011-12-29T12:00:00-10:00",
			[]string{"2011-12-31T00:00:00+14:00", "2011-12-31T09:00:00+14:00"}},
		{"the end of a leap year", "0 12 * * *", "Europe/Brussels", "2040-12-30T13:00:00+01:00",
			[]string{"2040-12-31T12:00:00+01:00", "2041-01-01T12:00:00+01:00"}},
		{"a leap day eight years on", "0 0 29 2 *", "UTC", "2096-03-01T00:00:00Z", []string{"2104-02-29T00:00:00Z"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			table, err := parse(c.cron, c.zone)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for at := mustTime(t, c.after); len(got) < len(c.want); got = append(got, tickID(at)) {
				at = table.next(at)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("ticks = %q, want %q", got, c.want)
			}
		})
	}
}

func TestADailyJobTicksOnceOnEveryDate(t *testing.T) {
	for _, zone := range []string{
		"Europe/Brussels", "America/New_York", "America/Santiago", "America/Havana",
		"Australia/Lord_Howe", "Africa/Casablanca", "Asia/Kolkata",
	} {
		for _, expression := range []string{"0 0 * * *", "30 1 * * *", "0 2 * * *", "30 2 * * *", "0 3 * * *", "30 23 * * *"} {
			table, err := parse(expression, zone)
			if err != nil {
				t.Fatal(err)
			}
			at := table.next(time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC))
			for date := wallClock(at); date.Year() < 2030; date, at = date.AddDate(0, 0, 1), table.next(at) {
				if at.Format(time.DateOnly) != date.Format(time.DateOnly) {
					t.Fatalf("%q in %s ticks at %s, want a tick on %s", expression, zone, at, date.Format(time.DateOnly))
				}
			}
		}
	}
}

func TestBisectionFindsTheNewestDueTick(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	start := mustTime(t, "2026-10-23T00:00:00Z")
	for _, expression := range []string{"*/7 * * * *", "30 2 * * *", "* 2 * * *", "0 0 25 10 *"} {
		table, err := parse(expression, "Europe/Brussels")
		if err != nil {
			t.Fatal(err)
		}
		c := calendar{progress{Through: start, Rules: []rule{{From: start}}}, []timetable{table}}
		for i := range 100 {
			now := start.Add(time.Duration(random.Int64N(int64(96 * time.Hour))))
			if i%2 == 0 {
				now = c.next(now)
			}
			all := c.due(Config{Missed: RunAll}, now, 10_000)
			if got, want := c.due(
				Config{Missed: RunOnce},
				now,
				1,
			), all[max(len(all)-1, 0):]; !slices.EqualFunc(
				got,
				want,
				time.Time.Equal,
			) {
				t.Fatalf("%q at %s: newest = %v, want %v", expression, now, got, want)
			}
		}
	}
}

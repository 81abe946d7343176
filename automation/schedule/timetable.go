package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// A timetable is a cron expression in a zone.
//
// Given a zone, the cron library drops a time that the clocks jump over and
// doubles one that they repeat. So it only gets to see wall-clock readings
// dressed as UTC, and the zone is applied here.
type timetable struct {
	wall *cron.SpecSchedule
	zone *time.Location
}

func parse(expression, zone string) (timetable, error) {
	wall, cronErr := parseCron(expression)
	location, zoneErr := loadZone(zone)
	return timetable{wall, location}, errors.Join(cronErr, zoneErr)
}

func parseCron(expression string) (*cron.SpecSchedule, error) {
	expression = strings.TrimSpace(expression)
	if strings.Contains(expression, "TZ=") {
		return nil, fmt.Errorf("cron expression %.80q names a zone: put that in Zone", expression)
	}
	parsed, err := cron.ParseStandard(expression)
	if err != nil {
		return nil, fmt.Errorf(`cron expression %.80q: %w: `+
			`give minute, hour, day of month, month and day of week (0 is Sunday), as in "30 2 * * *"`, expression, err)
	}
	wall, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, fmt.Errorf(`cron expression %.80q names no times of day: write an interval as in "*/15 * * * *"`, expression)
	}
	wall.Location = time.UTC
	// The library looks five years ahead, and these hold every date there is.
	if wall.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, fmt.Errorf("cron expression %.80q never fires: name a day that its months have", expression)
	}
	return wall, nil
}

func loadZone(name string) (*time.Location, error) {
	if name == "" || name == "Local" {
		return nil, errors.New(`its zone must be the same on every machine: set Zone to a name such as "Europe/Brussels" or "UTC"`)
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf(`%w: use an IANA name such as "Europe/Brussels", `+
			`and import _ "time/tzdata" if the machine has no zone files`, err)
	}
	return zone, nil
}

// next returns the first tick after the given time. It tries one period of
// constant offset after another.
func (t timetable) next(after time.Time) time.Time {
	for from := after.Truncate(time.Second).Add(time.Second).In(t.zone); ; {
		start, end := from.ZoneBounds()
		reading := wallClock(from)
		if !start.IsZero() && !t.hourly() {
			// Carry on from the reading at which the last period ended. That takes in
			// the times jumped over, and leaves out the repeated ones.
			if resume := wallClock(start.Add(-time.Second)).Add(time.Second); from.Equal(start) || resume.After(reading) {
				reading = resume
			}
		}
		tick := from.Add(max(t.firstMatch(reading).Sub(wallClock(from)), 0))
		if !end.IsZero() && !end.After(from) {
			end = from.Add(24 * time.Hour) // ZoneBounds ends a leap year a day early
		}
		if end.IsZero() || tick.Before(end) {
			return tick
		}
		from = end
	}
}

func (t timetable) hourly() bool {
	const everyHour = 1<<24 - 1
	return t.wall.Hour&everyHour == everyHour
}

func (t timetable) firstMatch(reading time.Time) time.Time {
	if match := t.wall.Next(reading.Add(-time.Second)); !match.IsZero() {
		return match
	}
	return t.firstMatch(reading.AddDate(4, 0, 0)) // 29 February can be eight years away
}

func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

package dulyotel

import (
	"errors"

	"go.opentelemetry.io/otel/metric"
)

// instruments makes a meter's instruments, and gathers the errors.
type instruments struct {
	meter       metric.Meter
	observables []metric.Observable
	err         error
}

func (i *instruments) counter(name, unit, description string) metric.Int64Counter {
	counter, err := i.meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
	i.err = errors.Join(i.err, err)
	return counter
}

// timer has buckets of its own, since the default ones are made for milliseconds.
func (i *instruments) timer(name, description string) metric.Float64Histogram {
	timer, err := i.meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
		metric.WithExplicitBucketBoundaries(.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60))
	i.err = errors.Join(i.err, err)
	return timer
}

func (i *instruments) gauge(name, unit, description string) metric.Float64ObservableGauge {
	gauge, err := i.meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
	i.observables, i.err = append(i.observables, gauge), errors.Join(i.err, err)
	return gauge
}

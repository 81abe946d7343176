package main

import (
	"context"
	"fmt"

	"github.com/duly-go/duly/bench/peer"
)

type riverTrial func(context.Context, peer.RiverTuning, stopwatch) (float64, error)

// tuneRiver tries each tuning on the very work to be measured, and returns the
// trial with the one that did best.
func (l *lab) tuneRiver(ctx context.Context, tunings []peer.RiverTuning, try riverTrial, u unit) (trial, error) {
	var best peer.RiverTuning
	var bestSpeed float64
	for _, tuning := range tunings {
		figure, err := try(ctx, tuning, timed)
		if err != nil {
			return nil, fmt.Errorf("tune River with %s: %w", tuning, err)
		}
		l.say("  River with %s: %s%s", tuning, number(figure), u)
		if speed := u.speed(figure); speed > bestSpeed {
			best, bestSpeed = tuning, speed
		}
	}
	l.say("  River gets %s", best)
	return func(watch stopwatch) (float64, error) { return try(ctx, best, watch) }, nil
}

func (l *lab) openRiver(ctx context.Context, tuning peer.RiverTuning, work func()) (*peer.River, error) {
	dir, err := l.folder()
	if err != nil {
		return nil, err
	}
	return peer.OpenRiver(ctx, dir, tuning, work)
}

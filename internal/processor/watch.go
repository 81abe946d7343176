package processor

import (
	"context"

	"github.com/duly-go/duly/ops"
)

// Listen adds a listener to those of the app's config.
func (r *Registry) Listen(deliver ops.Listener) {
	r.listeners = append(r.listeners, &listener{deliver: deliver})
}

// AfterStop calls release on a goroutine of its own once the app stops, or fails
// to build.
func (r *Registry) AfterStop(release func()) { context.AfterFunc(r.stopping, release) }

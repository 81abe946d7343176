//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/testsupport/torture"
)

// A witness writes each append's fence into its events, so that the log shows a
// former holder's write. It is also where the store's bugs are planted.
type witness struct {
	duly.Backend
	plant string
}

func (w witness) Append(ctx context.Context, requests ...dcb.AppendRequest) ([]dcb.Result, error) {
	requests = slices.Clone(requests)
	for i := range requests {
		r := &requests[i]
		if r.Fence != (dcb.Fence{}) {
			r.Events = slices.Clone(r.Events)
			for j := range r.Events {
				mark := torture.FenceTag.Tag(fmt.Sprintf("%d/%s", r.Fence.Token, r.Fence.Lease))
				r.Events[j].Tags = slices.Concat([]dcb.Tag{mark}, r.Events[j].Tags)
			}
		}
		switch fromClient := strings.HasPrefix(r.Key, "client:"); {
		case w.plant == "no-fence":
			// A write that is on its way is not recalled by the end of its lease.
			r.Fence, ctx = dcb.Fence{}, context.WithoutCancel(ctx)
		case w.plant == "no-condition" && fromClient:
			r.Condition = nil
		case w.plant == "no-key" && fromClient:
			r.Key = ""
		case w.plant == "early-ack" && fromClient:
			time.AfterFunc(time.Millisecond, func() { _, _ = w.Backend.Append(context.WithoutCancel(ctx), requests...) })
			return []dcb.Result{{Events: r.Events}}, nil
		}
	}
	return w.Backend.Append(ctx, requests...)
}

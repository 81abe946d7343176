package console

import (
	"context"
	"slices"
	"strings"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/ops"
)

func (c *console) status(ctx context.Context, r request) (consoleapi.Status, error) {
	processors, err := c.runtime.Statuses(ctx)
	if err != nil {
		return consoleapi.Status{}, err
	}
	head, err := c.localHead(ctx)
	return consoleapi.Status{
		App: c.runtime.App, Environment: c.runtime.Environment, Instance: c.runtime.Instance,
		Now: c.runtime.Now().UTC(), Head: head, Clustered: c.cluster != nil,
		Streams: slices.Concat(c.runtime.Streams, []string{dcb.SystemStream}),
		Who:     r.permit.Who, MayOperate: r.permit.MayOperate, Processors: processors,
	}, err
}

// localHead needs no quorum, since the console is needed most without one.
func (c *console) localHead(ctx context.Context) (dcb.Position, error) {
	return c.runtime.Store.Wait(ctx, -1)
}

func (c *console) items(ctx context.Context, r request) (ops.ItemsPage, error) {
	wanted, err := consoleapi.ParseItemsRequest(r.URL.RawQuery)
	if err != nil {
		return ops.ItemsPage{}, err
	}
	page, err := c.runtime.Items(ctx, wanted)
	page.Items = listOf(page.Items)
	return page, err
}

func (c *console) instruct(ctx context.Context, who string, body consoleapi.Instruction) (ops.Instruction, error) {
	instruction := ops.Instruction{
		Action: body.Action, Processor: body.Processor, By: who, Reason: strings.TrimSpace(body.Reason),
		Event: body.Event, Item: body.Item, Matching: body.Matching, To: body.To,
	}
	return instruction, c.runtime.Instruct(ctx, instruction)
}

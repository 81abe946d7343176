package main

import (
	"bufio"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/internal/eventfile"
)

const reconnectDelay = time.Second

type eventsCommand struct {
	Query  *string   `placeholder:"JSON" help:"Events that match any item of a query: '[{\"types\":[\"A\"],\"tags\":[\"account:1\"]}]'."`
	Type   []string  `sep:"none" placeholder:"TYPE" help:"Events of this type; repeat it for any of several."`
	Tag    []dcb.Tag `sep:"none" placeholder:"TAG" help:"Events with this tag; repeat it for all of several."`
	Stream string    `placeholder:"STREAM" help:"Events of this stream."`

	After  dcb.Position `placeholder:"POSITION" help:"Begin after this position."`
	UpTo   dcb.Position `placeholder:"POSITION" xor:"end" help:"End at this position."`
	Last   *int         `short:"n" placeholder:"COUNT" help:"Begin with the newest so many."`
	Limit  int          `placeholder:"COUNT" help:"End after so many."`
	Follow bool         `short:"f" xor:"end" help:"Go on to print new events as they are stored."`
}

func (c eventsCommand) Run(ctx context.Context, in *invocation) error {
	request, err := c.request()
	if err != nil {
		return err
	}
	d, err := in.connect(ctx, reading)
	if err != nil {
		return err
	}
	defer d.close()
	show := tableOfEvents(in)
	if in.JSON {
		show = linesOfEvents(ctx, in, d)
	}
	err = c.each(ctx, in, d, request, show)
	if c.Follow && ctx.Err() != nil {
		return nil // that is how following ends
	}
	return err
}

func (c eventsCommand) request() (consoleapi.EventsRequest, error) {
	item := dcb.QueryItem{Types: c.Type, Tags: c.Tag, Stream: c.Stream}
	item.All = len(c.Type) == 0 && len(c.Tag) == 0 && c.Stream == ""
	request := consoleapi.EventsRequest{ReadRequest: dcb.ReadRequest{Query: dcb.Query{item}, After: c.After, UpTo: c.UpTo}}
	var err error
	switch {
	case c.After < 0 || c.UpTo < 0 || c.Limit < 0 || c.Last != nil && *c.Last < 0:
		return request, usage("--after, --up-to, --last and --limit cannot be negative")
	case c.Query != nil && !item.All:
		return request, usage("give either --query, or --type, --tag and --stream")
	case c.Query != nil:
		if request.Query, err = consoleapi.DecodeStrictly[dcb.Query]([]byte(*c.Query)); err != nil {
			return request, usage(`--query cannot be read (%.200v): write it as '[{"types":["…"],"tags":["…"]}]'`, err)
		}
	}
	if err := request.Validate(); err != nil {
		return request, usage("%s", strings.Replace(err.Error(), "use dcb.All()", "leave out --query", 1))
	}
	return request, nil
}

// each shows the selected events a page at a time. Unless it follows, it ends at
// the head as that was when it began.
func (c eventsCommand) each(
	ctx context.Context, in *invocation, d deployment, request consoleapi.EventsRequest, show func(consoleapi.EventsPage) error,
) (err error) {
	if c.Last != nil {
		if request, err = c.fromLast(ctx, d, request); err != nil {
			return err
		}
	}
	for count := 0; ; {
		request.Limit = consoleapi.MaxEventsPerPage
		if c.Limit > 0 {
			request.Limit = min(request.Limit, c.Limit-count)
		}
		page, err := readWithRetries(ctx, in, d, request)
		if err != nil {
			return err
		}
		if err := show(page); err != nil {
			return err
		}
		count += len(page.Events)
		if c.Limit > 0 && count >= c.Limit || !page.More && !c.Follow {
			return nil
		}
		request.After, request.Wait = max(request.After, page.Next), c.Follow
		if !c.Follow && (request.UpTo == 0 || request.UpTo > page.Head) {
			request.UpTo = page.Head
		}
	}
}

// fromLast narrows the request to the newest matches.
func (c eventsCommand) fromLast(ctx context.Context, d deployment, request consoleapi.EventsRequest) (consoleapi.EventsRequest, error) {
	back := request
	back.Backward = true
	for wanted, first := *c.Last, true; ; first = false {
		back.Limit = min(max(wanted, 1), consoleapi.MaxEventsPerPage)
		page, err := d.events(ctx, back)
		if first && !c.Follow && (request.UpTo == 0 || request.UpTo > page.Head) {
			request.UpTo = page.Head
		}
		switch {
		case err != nil:
			return request, err
		case wanted == 0:
			request.After = max(request.After, page.Head)
			return request, nil
		case len(page.Events) >= wanted:
			request.After = page.Events[wanted-1].Position - 1
			return request, nil
		case !page.More:
			return request, nil
		}
		wanted, back = wanted-len(page.Events), back.Beyond(page)
	}
}

// readWithRetries lets a follower outlast a restart of the app.
func readWithRetries(ctx context.Context, in *invocation, d deployment, request consoleapi.EventsRequest) (consoleapi.EventsPage, error) {
	for told := false; ; told = true {
		page, err := d.events(ctx, request)
		if !request.Wait || exitCodeOf(ctx, err) != exitUnavailable {
			return page, err
		}
		if !told {
			in.note("%v; trying again every second", err)
		}
		select {
		case <-ctx.Done():
			return page, ctx.Err()
		case <-time.After(reconnectDelay):
		}
	}
}

func tableOfEvents(in *invocation) func(consoleapi.EventsPage) error {
	t := newTable("POSITION", "TIME", "ID", "TYPE", "TAGS", "DATA")
	return func(page consoleapi.EventsPage) error {
		for _, event := range page.Events {
			var tags []string
			for _, tag := range slices.DeleteFunc(event.Tags, dcb.Tag.IsTracing) {
				tags = append(tags, string(tag))
			}
			t.add(strconv.FormatInt(int64(event.Position), 10), timestamp(event.Time), string(event.ID), event.Type,
				shorten(strings.Join(tags, " "), 60), shorten(string(event.Data), 100))
		}
		return t.print(in.stdout)
	}
}

func linesOfEvents(ctx context.Context, in *invocation, d deployment) func(consoleapi.EventsPage) error {
	out := bufio.NewWriterSize(in.stdout, 64<<10)
	return func(page consoleapi.EventsPage) error {
		fingerprints, err := d.fingerprints(ctx, page.Events)
		if err != nil {
			return err
		}
		for i, event := range page.Events {
			line := eventfile.Event{Record: event, Fingerprint: fingerprints[i]}
			if err := eventfile.Write(out, line); err != nil {
				return err
			}
		}
		return out.Flush()
	}
}

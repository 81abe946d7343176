package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/duly-go/duly/ops"
)

type todoCommand struct {
	Processor string `arg:"" optional:"" help:"An automation or a managed list; all of them by default."`
	Status    string `placeholder:"STATUS" help:"${statusHelp}"`
	Limit     int    `default:"100" help:"The most items of each list; 0 for all."`
}

type listedItem struct {
	Processor string `json:"processor"`
	ops.Item
}

func (c todoCommand) Run(ctx context.Context, in *invocation) error {
	if c.Limit < 0 {
		return usage("--limit cannot be negative")
	}
	if c.Status != "" && len(c.kinds()) == 0 {
		return usage("no item has the status %q: use one of %q",
			c.Status, slices.Concat(statusesOf(ops.Automation), statusesOf(ops.ManagedList)))
	}
	d, err := in.connect(ctx, reading)
	if err != nil {
		return err
	}
	defer d.close()
	names, err := c.lists(ctx, d)
	if err != nil {
		return err
	}
	t, count := newTable("PROCESSOR", "ITEM", "STATUS", "ADDED", "DUE", "ATTEMPTS", "LAST ERROR OR VALUE"), 0
	for _, name := range names {
		err := c.each(ctx, in, d, name, func(item ops.Item) error {
			count++
			if in.JSON {
				return printJSON(in.stdout, listedItem{name, item})
			}
			t.add(name, item.ID, item.Status, timestamp(item.AddedAt), timestamp(item.DueAt), attemptsOf(item),
				shorten(cmp.Or(item.LastError, string(item.Value)), 100))
			return nil
		})
		if err != nil {
			return err
		}
	}
	switch {
	case in.JSON:
		return nil
	case count == 0:
		return in.say("no items on %s", plural(int64(len(names)), "list"))
	}
	return t.print(in.stdout)
}

func statusesOf(kind ops.Kind) []string {
	if kind == ops.Automation {
		return []string{"due", "deferred"}
	}
	return []string{"pending", "processing", "failed", "completed", "abandoned", "cancelled"}
}

// kinds returns those whose items can have the wanted status.
func (c todoCommand) kinds() []ops.Kind {
	return slices.DeleteFunc([]ops.Kind{ops.Automation, ops.ManagedList}, func(kind ops.Kind) bool {
		return c.Status != "" && !slices.Contains(statusesOf(kind), c.Status)
	})
}

func (c todoCommand) lists(ctx context.Context, d deployment) (names []string, err error) {
	if c.Processor != "" {
		return []string{c.Processor}, nil
	}
	seen, err := d.overview(ctx)
	for _, p := range seen.Processors {
		if slices.Contains(c.kinds(), p.Kind) {
			names = append(names, p.Name)
		}
	}
	return names, err
}

func (c todoCommand) each(ctx context.Context, in *invocation, d deployment, name string, visit func(ops.Item) error) error {
	request := ops.ItemsRequest{Processor: name, Status: c.Status}
	for count := 0; ; {
		request.Limit = min(cmp.Or(max(c.Limit-count, 0), ops.MaxItemsPerPage), ops.MaxItemsPerPage)
		page, err := d.items(ctx, request)
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			if err := visit(item); err != nil {
				return err
			}
		}
		count, request.Cursor = count+len(page.Items), page.Next
		switch {
		case page.Next != "" && (c.Limit == 0 || count < c.Limit):
			continue
		case page.Next != "":
			in.note("%q has more items: raise --limit, or set it to 0", name)
		case page.Partial:
			in.note("this is only the front of %q: see all with --limit 0 and the --url of an instance that has the list", name)
		}
		return nil
	}
}

func attemptsOf(item ops.Item) string {
	if item.MaxAttempts == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", item.Attempts, item.MaxAttempts)
}

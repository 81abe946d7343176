package main

import (
	"cmp"
	"context"
	"os/user"
	"strings"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

// operator names who gives an order.
type operator struct {
	By string `placeholder:"NAME" help:"${byHelp}"`
}

func (o operator) name(in *invocation) string { return cmp.Or(o.By, in.getenv("DULY_BY")) }

func loginName() string {
	if current, err := user.Current(); err == nil && current.Username != "" {
		return current.Username
	}
	return "operator"
}

// An order is what all instructions share.
type order struct {
	Processor string   `arg:"" help:"The processor's name, as duly status shows it."`
	Reason    string   `placeholder:"WHY" help:"Why, for the record. Stop, skip and cancel require it."`
	Operator  operator `embed:""`
}

func (o order) give(ctx context.Context, in *invocation, instruction ops.Instruction) error {
	instruction.Processor, instruction.Reason, instruction.By = o.Processor, strings.TrimSpace(o.Reason), o.Operator.name(in)
	if instruction.Reason == "" && (instruction.Action == ops.Stop || instruction.Action == ops.Skip || instruction.Action == ops.Cancel) {
		return usage("%s needs --reason WHY, which the next operator will read", instruction.Action)
	}
	d, err := in.connect(ctx, writing)
	if err != nil {
		return err
	}
	defer d.close()
	stored, err := d.instruct(ctx, instruction)
	if err != nil {
		return err
	}
	return answer(in, stored, "stored the instruction %q for %s, by %s", stored.Action, stored.Processor, stored.By)
}

type (
	stopCommand struct {
		Order order `embed:""`
	}
	restartCommand struct {
		Order order `embed:""`
	}
	sweepCommand struct {
		Order order `embed:""`
	}
	rebuildCommand struct {
		Order order `embed:""`
	}

	skipCommand struct {
		Order order  `embed:""`
		Event string `arg:"" help:"The id of the event, as duly status shows it."`
	}
	retryCommand struct {
		Order    order   `embed:""`
		Item     string  `arg:"" optional:"" help:"The id of the item, as duly todo shows it."`
		All      bool    `help:"Retry every abandoned item. Cancelled ones are left alone."`
		Matching *string `placeholder:"TEXT" help:"Retry the abandoned items whose last error holds this text."`
	}
	cancelCommand struct {
		Order order  `embed:""`
		Item  string `arg:"" help:"The id of the item, as duly todo shows it."`
	}
	handOverCommand struct {
		Order order  `embed:""`
		To    string `placeholder:"INSTANCE" help:"${toHelp}"`
	}
)

func (c stopCommand) Run(ctx context.Context, in *invocation) error {
	return c.Order.give(ctx, in, ops.Instruction{Action: ops.Stop})
}

func (c restartCommand) Run(ctx context.Context, in *invocation) error {
	return c.Order.give(ctx, in, ops.Instruction{Action: ops.Restart})
}

func (c sweepCommand) Run(ctx context.Context, in *invocation) error {
	return c.Order.give(ctx, in, ops.Instruction{Action: ops.Sweep})
}

func (c rebuildCommand) Run(ctx context.Context, in *invocation) error {
	return c.Order.give(ctx, in, ops.Instruction{Action: ops.Rebuild})
}

func (c skipCommand) Run(ctx context.Context, in *invocation) error {
	return c.Order.give(ctx, in, ops.Instruction{Action: ops.Skip, Event: dcb.EventID(strings.ToUpper(c.Event))})
}

func (c retryCommand) Run(ctx context.Context, in *invocation) error {
	instruction := ops.Instruction{Action: ops.RetryAll}
	switch many := c.All || c.Matching != nil; {
	case c.Item != "" && many:
		return usage("retry takes one item or many: leave out the item, or --all and --matching")
	case c.Item != "":
		instruction = ops.Instruction{Action: ops.Retry, Item: c.Item}
	case !many:
		return usage("say what to retry: an item's id, --all for every abandoned item, " +
			"or --matching TEXT for those whose last error holds it")
	case c.Matching != nil && *c.Matching == "": // as from a script's unset variable
		return usage("--matching has no text: give one, or use --all alone for every abandoned item")
	case c.Matching != nil:
		instruction.Matching = *c.Matching
	}
	return c.Order.give(ctx, in, instruction)
}

func (cancelCommand) Help() string {
	return "If a call is running and brings an answer, the item is completed instead. " +
		"The item is cancelled once duly todo --status cancelled shows it, and duly retry undoes that."
}

func (c cancelCommand) Run(ctx context.Context, in *invocation) error {
	return c.Order.give(ctx, in, ops.Instruction{Action: ops.Cancel, Item: c.Item})
}

func (c handOverCommand) Run(ctx context.Context, in *invocation) error {
	return c.Order.give(ctx, in, ops.Instruction{Action: ops.HandOver, To: c.To})
}

package processor

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/feed"
	"github.com/duly-go/duly/ops"
)

// Instructions is the effect of all those given to one processor. It never
// changes once it is handed out.
type Instructions struct {
	// Stoppage is set while the processor is stopped.
	Stoppage *ops.Stoppage
	// Latest is the position of the newest instruction, and the others are those
	// of the newest of each action.
	Latest, Rebuild, Sweep, Restart dcb.Position
	// Corrected is that of the newest skip or rebuild, after which a fold of the
	// log may give another state than before.
	Corrected dcb.Position

	// stoppedOn is the event that made the processor stop itself.
	stoppedOn dcb.EventID
	// skipped has the position of each event's first skip instruction.
	skipped  map[dcb.EventID]dcb.Position
	handOver handOver
	position dcb.Position
}

type handOver struct {
	position dcb.Position
	to       string
	at       time.Time
}

// Skips reports whether an operator has had the processor skip an event.
func (s *Instructions) Skips(event dcb.EventID) bool { return s.skipped[event] != 0 }

// Explains reports whether leaving out these events is all that the skips and
// rebuilds after a position ask for.
func (s *Instructions) Explains(after dcb.Position, leftOut []dcb.EventID) bool {
	for event, position := range s.skipped {
		if position > after && !slices.Contains(leftOut, event) {
			return false
		}
	}
	return s.Rebuild <= after
}

func instructionsOf(processor string) dcb.Query {
	return dcb.Query{{
		Stream: dcb.SystemStream,
		Types:  []string{ops.Instruction{}.EventType()},
		Tags:   []dcb.Tag{ops.Processor.Tag(processor)},
	}}
}

func (s *Instructions) apply(record dcb.Record) {
	event, err := dcb.Decode[ops.Instruction](record)
	if err != nil {
		// Acting on half an instruction is worse than waiting for a person, whose
		// restart comes later in the log and so lifts this.
		event.Envelope = record.Envelope
		event.Data = ops.Instruction{Action: ops.Stop, By: "duly", Reason: err.Error()}
	}
	instruction := event.Data
	s.Latest = event.Position
	switch instruction.Action {
	case ops.Stop:
		s.Stoppage = &ops.Stoppage{By: instruction.By, Reason: instruction.Reason, At: event.Time}
		s.stoppedOn = instruction.Event
	case ops.Restart:
		s.Stoppage, s.stoppedOn, s.Restart = nil, "", event.Position
	case ops.Skip:
		skipped := map[dcb.EventID]dcb.Position{instruction.Event: event.Position}
		maps.Copy(skipped, s.skipped)
		s.skipped, s.Corrected = skipped, event.Position
		if s.stoppedOn != "" && s.stoppedOn == instruction.Event {
			s.Stoppage, s.stoppedOn = nil, ""
		}
	case ops.HandOver:
		s.handOver = handOver{position: event.Position, to: instruction.To, at: event.Time}
	case ops.Rebuild:
		s.Rebuild, s.Corrected = event.Position, event.Position
	case ops.Sweep:
		s.Sweep = event.Position
	}
}

// instructionFeed keeps a processor's Instructions current.
type instructionFeed struct {
	*feed.Subscription
	current atomic.Pointer[Instructions]
}

// through returns the instructions as of head or later.
func (o *instructionFeed) through(ctx context.Context, head dcb.Position) (*Instructions, error) {
	for {
		known := o.current.Load()
		if o.Through(known.position) >= head {
			return known, nil
		}
		page, err := o.Read(ctx, known.position, head, 0)
		if err != nil {
			return nil, err
		}
		next := *known
		for _, record := range page.Records {
			next.apply(record)
		}
		next.position = feed.Covered(page, head)
		o.current.CompareAndSwap(known, &next)
	}
}

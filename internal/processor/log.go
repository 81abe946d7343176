package processor

import (
	"context"
	"errors"
	"log/slog"

	"github.com/duly-go/duly/ops"
)

// levelOf keeps a healthy app silent at the default level.
func levelOf(event ops.Event) slog.Level {
	switch e := event.(type) {
	case ops.Stopped:
		return slog.LevelError
	case ops.Failed:
		return slog.LevelWarn
	case ops.Skipped, ops.ItemFailed:
		return slog.LevelInfo
	case ops.Started:
		if e.Restarted {
			return slog.LevelInfo
		}
	}
	return slog.LevelDebug
}

func logEvent(logger *slog.Logger, event ops.Event) {
	message, attrs := describeEvent(event)
	if origin := event.Source(); origin.Processor != "" {
		logger = logger.With("processor", origin.Processor, "kind", origin.Kind)
	}
	logger.Log(context.Background(), levelOf(event), "duly: "+message, attrs...)
}

func describeEvent(event ops.Event) (message string, attrs []any) {
	switch e := event.(type) {
	case ops.Started:
		return "started", []any{"restarted", e.Restarted}
	case ops.Processed:
		return "processed a batch", []any{"read", e.Read, "handled", e.Handled, "failed", e.Failed, "duration", e.Duration}
	case ops.ItemFailed:
		return "an item failed", append(errorAttrs(e.Err), "item", e.Item)
	case ops.Failed:
		attrs = append(errorAttrs(e.Err), "consecutive", e.ConsecutiveFailedBatches, "delay", e.Delay)
		if e.FailedAt != "" {
			attrs = append(attrs, "event", e.FailedAt)
		}
		return "a batch failed", attrs
	case ops.Stopped:
		return "stopped", []any{"by", e.By, "reason", e.Reason}
	case ops.Skipped:
		return "skipped an event", append(errorAttrs(e.Rejection), "event", e.Event)
	case ops.LeaseAcquired:
		return "acquired the lease", []any{"token", e.Token}
	case ops.LeaseReleased:
		return "released the lease", nil
	case ops.CommandRejected:
		return "a command was rejected", append(errorAttrs(e.Err), "command", e.Command, "actor", e.Actor)
	}
	return "lifecycle event", []any{"event", event}
}

func errorAttrs(err error) []any {
	if err == nil {
		return nil
	}
	if panicked, ok := errors.AsType[*ops.PanicError](err); ok {
		return []any{"error", err, "stack", panicked.Stack}
	}
	return []any{"error", err}
}

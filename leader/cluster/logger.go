package cluster

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// raftLogger sends raft's messages to slog at debug level: raft calls every
// missed heartbeat an error, and the node logs what matters itself.
func raftLogger(logger *slog.Logger) hclog.Logger {
	intercepted := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	intercepted.RegisterSink(slogSink{logger})
	return intercepted
}

type slogSink struct{ logger *slog.Logger }

func (s slogSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	if !s.logger.Enabled(context.Background(), slog.LevelDebug) {
		return
	}
	attributes := []any{"raft_level", level.String()}
	for _, arg := range args {
		if format, ok := arg.(hclog.Format); ok {
			arg = fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
		}
		attributes = append(attributes, fmt.Sprint(arg))
	}
	s.logger.Debug("raft: "+message, attributes...)
}

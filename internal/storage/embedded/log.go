package embedded

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// bridge returns a logger for etcd that writes to log. etcd warns of much that is normal for a
// lone member, so anything below an error is for debugging. So are its errors once it is told to
// stop, as it reports the closing of its own listener as one. What is worse than an error is reported by crashHook.
func bridge(log *slog.Logger, stopping *atomic.Bool) *zap.Logger {
	return zap.New(core{log: log.With("component", "etcd"), stopping: stopping})
}

type core struct {
	log      *slog.Logger
	stopping *atomic.Bool
	fields   []zapcore.Field
}

func (c core) levelOf(level zapcore.Level) slog.Level {
	if level != zapcore.ErrorLevel || c.stopping.Load() {
		return slog.LevelDebug
	}
	return slog.LevelError
}

func (c core) Enabled(level zapcore.Level) bool {
	return level >= zapcore.InfoLevel && c.log.Enabled(context.Background(), c.levelOf(level))
}

func (c core) With(fields []zapcore.Field) zapcore.Core {
	return core{c.log, c.stopping, slices.Concat(c.fields, fields)}
}

func (c core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c core) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	values := zapcore.NewMapObjectEncoder()
	for _, field := range slices.Concat(c.fields, fields) {
		field.AddTo(values)
	}
	var attrs []slog.Attr
	for key, value := range values.Fields {
		attrs = append(attrs, slog.Any(key, value))
	}
	c.log.LogAttrs(context.Background(), c.levelOf(entry.Level), entry.Message, attrs...)
	return nil
}

func (core) Sync() error { return nil }

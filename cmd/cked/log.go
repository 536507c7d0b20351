package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"

	welllog "github.com/cybozu-go/log"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

// logOptions are CKE's log flags.
type logOptions struct{ level, format, file string }

func (o *logOptions) register(flags *pflag.FlagSet) {
	flags.StringVar(&o.level, "loglevel", "", "debug, info, warning or error (default info)")
	flags.StringVar(&o.format, "logformat", "logfmt", "logfmt or json")
	flags.StringVar(&o.file, "logfile", "", "append the log to this `file` (default standard error)")
}

// open returns the log, and sends client-go's there too.
func (o *logOptions) open(defaultLevel slog.Level) (*slog.Logger, error) {
	level, ok := map[string]slog.Level{
		"": defaultLevel, "debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "warning": slog.LevelWarn,
		"error": slog.LevelError, "critical": slog.LevelError,
	}[o.level]
	if !ok {
		return nil, fmt.Errorf("--loglevel is %q; use debug, info, warning or error", o.level)
	}
	if o.format != "json" && o.format != "logfmt" && o.format != "plain" {
		return nil, fmt.Errorf("--logformat is %q; use logfmt or json", o.format)
	}
	var out io.Writer = os.Stderr
	if o.file != "" {
		var err error
		if out, err = os.OpenFile(o.file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
			return nil, fmt.Errorf("%w; give --logfile a file that this user may write", err)
		}
	}
	options := &slog.HandlerOptions{Level: level}
	log := slog.New(slog.NewTextHandler(out, options))
	if o.format == "json" {
		log = slog.New(slog.NewJSONHandler(out, options))
	}
	slog.SetDefault(log)
	klog.SetSlogLogger(log)
	// All that well logs is each signal and each health check, in a format of its own.
	welllog.DefaultLogger().SetOutput(io.Discard)
	return log, nil
}

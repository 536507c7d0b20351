package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/storage"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/server/strategy"
)

// commandTimeout is the deadline of a command that names none.
const commandTimeout = 30 * time.Second

var errInterrupted = errors.New("its entry has moved on")

// executor is what the loop keeps of the tasks that it has started.
type executor struct {
	interrupts map[work.Lane]context.CancelCauseFunc
	// refused holds the record of each operation that failed last time, for its retries to share.
	refused map[work.Subject]*cked.Record
}

func newExecutor() executor {
	return executor{interrupts: map[work.Lane]context.CancelCauseFunc{}, refused: map[work.Subject]*cked.Record{}}
}

// execute records a decision's tasks, and starts them side by side.
func (t *term) execute(ctx context.Context, st *state.State, d *strategy.Decision) error {
	for _, lane := range d.Interrupt {
		if interrupt := t.executor.interrupts[lane]; interrupt != nil {
			interrupt(errInterrupted)
		}
	}
	if len(d.Tasks) == 0 {
		return nil
	}
	maps.DeleteFunc(t.executor.refused, func(_ work.Subject, r *cked.Record) bool { return time.Since(r.EndAt) > time.Hour })
	starts, commands := make([]*storage.Start, len(d.Tasks)), make([]cked.Commander, len(d.Tasks))
	for i, task := range d.Tasks {
		commands[i] = task.Operator.NextCommand()
		starts[i] = &storage.Start{Record: t.executor.record(task, commands[i]), Entry: task.Entry}
	}
	err := t.history.Begin(ctx, st, starts)
	for i, task := range d.Tasks {
		if starts[i].Recorded {
			t.start(ctx, task, commands[i], starts[i].Record)
		}
	}
	return err
}

func (x executor) record(task work.Task, first cked.Commander) *cked.Record {
	r := &cked.Record{
		Status: cked.RecordRunning, Operation: task.Operator.Name(), Command: first.Command(),
		Targets: task.Operator.Targets(), Info: task.Info, StartAt: time.Now().UTC(),
	}
	if last := x.refused[task.Subject("")]; last != nil && task.Retry {
		r.ID, r.StartAt, r.Info = last.ID, last.StartAt, "tried again after: "+last.Error
	}
	return r
}

func (t *term) start(ctx context.Context, task work.Task, first cked.Commander, record *cked.Record) {
	t.memory.Start(task, time.Now())
	taskCtx, interrupt := context.WithCancelCause(ctx)
	t.executor.interrupts[task.Lane] = interrupt
	repeat := t.executor.refused[task.Subject("")]
	t.spawn(ctx, func() func() {
		defer interrupt(nil)
		inf, effects := work.Track(t.inf)
		began := time.Now()
		err := t.runOperator(taskCtx, inf, task.Operator, first, record)
		t.metrics.Operation(record.Operation, time.Since(began), cmp.Or(taskCtx.Err(), err))
		t.closeRecord(ctx, record, repeat, err)
		return func() {
			t.memory.Finish(task.Lane, effects, err, time.Now())
			delete(t.executor.interrupts, task.Lane)
			if err != nil {
				t.executor.refused[task.Subject("")] = record
			} else if task.Retry {
				delete(t.executor.refused, task.Subject(""))
			}
		}
	})
}

func (t *term) runOperator(ctx context.Context, inf cked.Infrastructure, operator cked.Operator, command cked.Commander, record *cked.Record) (err error) {
	defer func() {
		// An added step's bug must not take the other drains down with it.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s panicked: %v", record.Operation, cause)
		}
	}()
	for {
		if err := t.runCommand(ctx, inf, command); err != nil {
			return err
		}
		if command = operator.NextCommand(); command == nil {
			return nil
		}
		record.Command = command.Command()
		if err := t.history.Update(ctx, record); err != nil {
			return err
		}
	}
}

func (t *term) runCommand(ctx context.Context, inf cked.Infrastructure, command cked.Commander) error {
	if err := t.lease.Check(); err != nil {
		return err
	}
	timeout := commandTimeout
	if own, ok := command.(interface{ Timeout() time.Duration }); ok {
		timeout = own.Timeout()
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	return command.Run(ctx, inf, t.lease.Key)
}

// closeRecord stores and logs how an operation ended. last is the record of its last failure.
func (t *term) closeRecord(ctx context.Context, record, last *cked.Record, err error) {
	record.Status, record.EndAt = cked.RecordCompleted, time.Now().UTC()
	level, attrs := slog.LevelInfo, []slog.Attr{
		slog.Int64("record", record.ID), slog.Any("targets", record.Targets),
		slog.String("command", record.Command.Name), slog.String("target", record.Command.Target),
	}
	if err != nil {
		record.Status, record.Error = cked.RecordCancelled, phrase.Clip(err.Error())
		level, attrs = slog.LevelWarn, append(attrs, slog.String("error", record.Error))
		if work.Raced(err) || last != nil && last.Error == record.Error {
			level = slog.LevelDebug
		}
	}
	t.log.LogAttrs(ctx, level, record.Operation, attrs...)
	// A leader that is stopping closes what it can; its successor closes the rest.
	if err := t.history.Update(context.WithoutCancel(ctx), record); err != nil && ctx.Err() == nil {
		t.log.Warn("cannot close a record", "record", record.ID, "error", err)
	}
}

package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/storage"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/op"
	"github.com/cked/cked/server/loop"
)

// commandTimeout is the deadline of a command that names none.
const commandTimeout = 30 * time.Second

// maxRecordPods bounds the size of a record, at several times the pods that a kubelet runs.
const maxRecordPods = 1000

var errInterrupted = errors.New("its entry has moved on")

// Start records a decision's tasks, and starts them side by side.
func (t *term) Start(ctx context.Context, basis *state.State, tasks []work.Task) (started []loop.Started, err error) {
	tasks = slices.DeleteFunc(slices.Clone(tasks), func(work.Task) bool { return !t.working.TryRLock() })
	maps.DeleteFunc(t.refused, func(_ work.Subject, r []*cked.Record) bool { return time.Since(r[0].EndAt) > time.Hour })
	starts, commands := make([]*storage.Start, len(tasks)), make([]cked.Commander, len(tasks))
	for i, task := range tasks {
		commands[i] = task.Operator.NextCommand()
		starts[i] = &storage.Start{Records: t.records(task, commands[i]), Entry: task.Entry}
	}
	err = t.history.Begin(ctx, basis, starts)
	for i, task := range tasks {
		if starts[i].Recorded {
			interrupt := t.launch(ctx, task, commands[i], starts[i].Records)
			started = append(started, loop.Started{Task: task, Interrupt: func() { interrupt(errInterrupted) }})
		} else {
			t.working.RUnlock()
		}
	}
	return started, err
}

// records returns the record of a task's operator, and then those of the operators that it carries.
func (t *term) records(task work.Task, first cked.Commander) []*cked.Record {
	records := []*cked.Record{t.record(task, task.Operator, first)}
	for _, carried := range op.Carried(task.Operator) {
		records = append(records, t.record(task, carried, carried.NextCommand()))
	}
	return records
}

func (t *term) record(task work.Task, operator cked.Operator, first cked.Commander) *cked.Record {
	r := &cked.Record{
		Status: cked.RecordRunning, Operation: operator.Name(), Command: first.Command(),
		Targets: operator.Targets(), Info: task.Info, StartAt: time.Now().UTC(),
	}
	for _, move := range task.Moves[:min(len(task.Moves), maxRecordPods)] {
		r.Pods = append(r.Pods, move.Pod.String())
	}
	for _, last := range t.refused[task.Subject("")] {
		if task.Retry && last.Operation == r.Operation {
			r.ID, r.StartAt, r.Info = last.ID, last.StartAt, "tried again after: "+last.Error
		}
	}
	return r
}

func (t *term) launch(ctx context.Context, task work.Task, first cked.Commander, records []*cked.Record) context.CancelCauseFunc {
	taskCtx, interrupt := context.WithCancelCause(ctx)
	repeat := t.refused[task.Subject("")]
	t.spawn(ctx, func() func() {
		defer t.working.RUnlock()
		defer interrupt(nil)
		inf, effects := work.Track(t.inf)
		began := time.Now()
		err := t.runOperator(taskCtx, inf, task.Operator, first, records[0])
		for _, record := range records {
			t.metrics.Operation(record.Operation, time.Since(began), cmp.Or(taskCtx.Err(), err))
		}
		t.closeRecords(ctx, records, repeat, err)
		return func() {
			t.loop.Finish(task.Lane, effects, err)
			if err != nil {
				t.refused[task.Subject("")] = records
			} else if task.Retry {
				delete(t.refused, task.Subject(""))
			}
		}
	})
	return interrupt
}

func (t *term) runOperator(ctx context.Context, inf cked.Infrastructure, operator cked.Operator, first cked.Commander, record *cked.Record) (err error) {
	defer func() {
		// An added step's bug must not take the other drains down with it.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s panicked: %v", record.Operation, cause)
		}
	}()
	run := func(command cked.Commander) error { return t.runCommand(ctx, inf, command) }
	return loop.RunOperator(operator, first, run, func(command cked.Commander) error {
		record.Command = command.Command()
		return t.history.Update(ctx, record)
	})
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

// closeRecords stores and logs how a task ended. last are the records of its last failure.
func (t *term) closeRecords(ctx context.Context, records, last []*cked.Record, err error) {
	for _, record := range records {
		t.endRecord(ctx, record, last, err)
	}
	// A leader that is stopping closes what it can; its successor closes the rest.
	if err := t.history.Update(context.WithoutCancel(ctx), records...); err != nil && ctx.Err() == nil {
		t.log.Warn("cannot close a record", "record", records[0].ID, "error", err)
	}
}

func (t *term) endRecord(ctx context.Context, record *cked.Record, last []*cked.Record, err error) {
	record.Status, record.EndAt = cked.RecordCompleted, time.Now().UTC()
	level, attrs := slog.LevelInfo, []slog.Attr{
		slog.Int64("record", record.ID), slog.Any("targets", record.Targets),
		slog.String("command", record.Command.Name), slog.String("target", record.Command.Target),
	}
	if err != nil {
		record.Status, record.Error = cked.RecordCancelled, phrase.Clip(err.Error())
		level, attrs = slog.LevelWarn, append(attrs, slog.String("error", record.Error))
		if work.Raced(err) || last != nil && last[0].Error == record.Error {
			level = slog.LevelDebug
		}
	}
	t.log.LogAttrs(ctx, level, record.Operation, attrs...)
}

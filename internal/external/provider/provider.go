// Package provider asks the provider command of cluster.yml about the machines behind the Nodes.
package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
	"github.com/cked/cked/internal/external/program"
	"github.com/cked/cked/internal/text/phrase"
)

// Interval returns the time between two runs of a provider.
func Interval(p cked.Provider) time.Duration { return cmp.Or(p.Interval.Duration, time.Minute) }

// Reply is the provider's answer.
type Reply struct {
	// Reports holds what it said of the instances that it was asked about, by provider ID.
	Reports map[string]Report
	// Skipped says what it left out, and what of its answer was left out.
	Skipped []string
}

// Report is what the provider said of one instance. Nil stands for unknown.
type Report struct {
	Exists       *bool             `json:"exists"`
	Shutdown     *bool             `json:"shutdown"`
	InstanceType *string           `json:"instance_type"`
	Labels       map[string]string `json:"labels"`
	Taints       []taint           `json:"taints"`
}

// taint is a taint as kubectl spells it. The provider may also write it as a Node has it.
type taint string

func (t *taint) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(t)) == nil {
		return nil
	}
	var object cked.Taint
	err := json.Unmarshal(data, &object)
	*t = taint(object.String())
	return err
}

// Ask runs the provider once for all of ids. Unless it exits 0 with a well-formed reply that has
// one of them, nothing that it said counts.
func Ask(ctx context.Context, p cked.Provider, ids []string) (Reply, error) {
	request, err := json.Marshal(map[string][]string{"provider_ids": append([]string{}, ids...)})
	if err != nil {
		return Reply{}, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout := bounded.Buffer{Limit: bounded.Reply, OnExceeded: stop}
	exit, err := program.Stream(ctx, cked.Program{Args: p.Command, Stdin: append(request, '\n'), Timeout: max(Interval(p), time.Minute)}, &stdout)
	var reply Reply
	switch {
	case bounded.Exceeded(context.Cause(ctx)):
		err = tooLarge(context.Cause(ctx))
	case err != nil:
		return Reply{}, err
	case exit.Status != 0:
		err = fmt.Errorf("exit status %d: %s", exit.Status, cmp.Or(exit.LastLine, "it printed nothing"))
	default:
		if reply, err = parse(stdout.Bytes(), ids); err != nil {
			err = errors.New(p.Command.Redact(err.Error()))
		}
	}
	if err != nil {
		return Reply{}, fmt.Errorf("%s: %w", p.Command, err)
	}
	for i, why := range reply.Skipped {
		reply.Skipped[i] = p.Command.Redact(why)
	}
	return reply, nil
}

func tooLarge(err error) error {
	return fmt.Errorf("its reply is %w; print only the instances that were asked for", err)
}

func parse(data []byte, ids []string) (Reply, error) {
	var whole struct{ Instances map[string]*Report }
	if err := bounded.Reply.DecodeJSON(data, &whole); bounded.Exceeded(err) {
		return Reply{}, tooLarge(err)
	} else if err != nil {
		return Reply{}, fmt.Errorf(`its reply is malformed (%w); print one JSON object, {"instances": {...}}`, err)
	}
	reply := Reply{Reports: make(map[string]Report, len(ids))}
	var unknown []string
	for _, id := range ids {
		if r := whole.Instances[id]; r != nil {
			for _, why := range r.dropInvalid() {
				reply.Skipped = append(reply.Skipped, id+": "+why)
			}
			reply.Reports[id] = *r
		} else {
			unknown = append(unknown, id)
		}
	}
	if len(unknown) == 0 {
		return reply, nil
	}
	silence := "its reply says nothing of " + phrase.List(unknown)
	if len(reply.Reports) == 0 {
		return Reply{}, errors.New(silence)
	}
	reply.Skipped = append(reply.Skipped, silence)
	return reply, nil
}

// dropInvalid takes out what no Node may have, and says what that was.
func (r *Report) dropInvalid() (dropped []string) {
	valid := func(key, value string) bool {
		ok := !cked.ReservedKey(key) && len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0
		if !ok {
			dropped = append(dropped, fmt.Sprintf("the label %.100q=%.80q is invalid or reserved", key, value))
		}
		return ok
	}
	if r.InstanceType != nil && !valid(corev1.LabelInstanceTypeStable, *r.InstanceType) {
		r.InstanceType = nil
	}
	for _, key := range slices.Sorted(maps.Keys(r.Labels)) {
		if !valid(key, r.Labels[key]) {
			delete(r.Labels, key)
		}
	}
	r.Taints = slices.DeleteFunc(r.Taints, func(text taint) bool {
		taints, err := cked.ParseTaints(string(text))
		if err == nil && slices.ContainsFunc(taints, func(t cked.Taint) bool { return t.Remove || t.Reserved() }) {
			err = errors.New("it is reserved, or a removal")
		}
		if err != nil {
			dropped = append(dropped, fmt.Sprintf("the taint %.100q: %v", text, err))
		}
		return err != nil
	})
	return dropped
}

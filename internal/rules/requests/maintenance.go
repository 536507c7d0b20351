package requests

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

// maxParams bounds the parameters of one entry. Each value is bounded by MaxRemark.
const maxParams = 32

var paramKey = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)

func (r *Request) checkMaintenance(c *cked.Cluster) error {
	if name := r.Maintenance.Procedure; name != "" {
		if _, err := c.FindProcedure(name); err != nil {
			return err
		}
	}
	return checkParams(r.Maintenance.Params)
}

// checkParams makes sure that each parameter reaches a command unchanged, in a variable of its own.
func checkParams(params map[string]string) error {
	if len(params) > maxParams {
		return fmt.Errorf("there are %d parameters; give at most %d", len(params), maxParams)
	}
	keys := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(params)) {
		switch value, variable := params[key], cked.ParamVariable(key); {
		case !paramKey.MatchString(key):
			return fmt.Errorf("%.70q cannot name a parameter; use up to 63 letters, digits, dashes and underscores, as in kernel-version", key)
		case keys[variable] != "":
			return fmt.Errorf("the parameters %s and %s would both set %s; give one of them", keys[variable], key, variable)
		case len(value) > MaxRemark || !utf8.ValidString(value) || strings.ContainsRune(value, 0):
			return fmt.Errorf("the parameter %s must be UTF-8 text of up to %d bytes, with no NUL", key, MaxRemark)
		default:
			keys[variable] = key
		}
	}
	return nil
}

func (r *Request) sameWork(e *cked.Entry) bool {
	return e.Maintenance.Procedure == r.Maintenance.Procedure && maps.Equal(e.Maintenance.Params, r.Maintenance.Params)
}

// mergeMaintenance lets a request for the same work resume an open entry, and move its end.
func (r *Request) mergeMaintenance(by Actor, e *cked.Entry, node *corev1.Node) error {
	switch {
	case !r.sameWork(e):
		return ErrOtherWork
	// Whoever asks would take the node for empty.
	case e.Lent() && !node.Spec.Unschedulable:
		return ErrUncordoned
	}
	if until := r.Maintenance.Until; !until.IsZero() && !until.Equal(e.Maintenance.Until) {
		e.Maintenance.Until = until
		e.Note(by.event(cked.EventRequested, "until "+until.UTC().Format(time.RFC3339)))
	}
	// The node must not return when the NodeRequest ends, as whoever asks now may still use it.
	if e.Source == cked.FromNodeRequest {
		e.Source = cked.FromRequest
	}
	return r.takeOver(by, e, node)
}

// CheckTimes fails if a maintenance would be late before it could start.
func (r *Request) CheckTimes(now time.Time) error {
	switch until := r.Maintenance.Until; {
	case until.IsZero():
	case !until.After(now):
		return fmt.Errorf("the node is to be back by %s, which has passed; give a later time", until.Local().Format(time.RFC3339))
	case !until.After(r.NotBefore):
		return errors.New("the node is to be back before it may be taken out; give an end that is after the start")
	}
	return nil
}

// End asks for the node of a maintenance back, and reports whether the entry has ended or is on its way to.
// One whose node has not been handed over yet is cancelled.
func End(by Actor, e *cked.Entry) bool {
	switch {
	case !e.HandedOver():
		return e.Status.Finished() || e.Status == cked.Cancelling || Cancel(by, e)
	case !e.Maintenance.Ended:
		e.Maintenance.Ended = true
		e.Note(by.event(cked.EventEnded, ""))
	}
	return true
}

// Park frees the slot of a node that will be out for long, and reports whether the entry can be parked.
func Park(by Actor, e *cked.Entry) bool {
	if !e.Parkable() {
		return false
	}
	if !e.Maintenance.Parked {
		e.Maintenance.Parked = true
		e.Note(by.event(cked.EventParked, ""))
	}
	return true
}

// Retryable reports whether an entry's procedure has failed, or has run and its machine is not back.
func Retryable(e *cked.Entry) bool {
	return e.HandedOver() && e.Attempt.Run != nil && !e.Maintenance.Ended &&
		(e.Maintenance.Retry || e.ProcedureFailed() || e.Status == cked.Returning && e.Attempt.BackAt.IsZero())
}

// retry asks for a procedure that is Retryable to be run once more.
func retry(by Actor, e *cked.Entry) {
	if !e.Maintenance.Retry {
		e.Maintenance.Retry, e.Maintenance.Parked = true, false
		e.Note(by.event(cked.EventApproved, "retry"))
	}
}

package strategy

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/reading"
	"github.com/cked/cked/internal/text/phrase"
)

// The settings that budget blockers name as their object.
const (
	maxConcurrent = "max_concurrent"
	maxPerZone    = "max_per_zone"
	maxPerHour    = "max_per_hour"
)

// freshFor is how long a reading of an outside system is believed.
const freshFor = 15 * time.Second

// gate returns what keeps an entry from starting, or nil.
type gate func(*decision, *fleet, *entry) *cked.Blocker

var (
	// always apply to every entry, and disruption to all but the repair of what is down already.
	always     = []gate{pausedGate, backOffGate, ownStateGate, controlPlaneGate}
	disruption = []gate{concurrencyGate, zoneGate, rateGate, windowGate, alertGate, healthGate, membersGate}

	gates = map[cked.Queue][]gate{
		cked.Decommissions: slices.Concat(always, disruption, []gate{workersGate, lastNodeGate, controlPlaneCountGate, manualStepGate, quorumGate}),
		cked.Reboots:       slices.Concat(always, disruption, []gate{addressGate, queueGate, peerGate, unreachableGate, rebootOrderGate}),
		cked.Repairs:       slices.Concat(always, disruption, []gate{addressGate, queueGate, peerGate}),
	}
	gatesOfTheDown = slices.Concat(always, []gate{addressGate, queueGate})
)

// checkGates returns all that keeps an entry from starting, capacity apart.
func (d *decision) checkGates(f *fleet, e *entry) []cked.Blocker {
	var blockers []cked.Blocker
	checks := gates[e.Queue]
	if e.Queue == cked.Repairs && d.down(e) {
		checks = gatesOfTheDown
	}
	for _, check := range checks {
		// Of the gates that give control-plane, only manualStepGate can be waived, and it sees to that. No command runs without an address.
		if b := check(d, f, e); b != nil && (!e.Allows(b.Reason) || b.Reason == cked.ReasonControlPlane || b.Reason == cked.ReasonAddress) {
			blockers = append(blockers, *b)
		}
	}
	return append(blockers, d.dataAtRisk(e)...)
}

func wait(reason cked.Reason, object, format string, args ...any) *cked.Blocker {
	return &cked.Blocker{Reason: reason, Object: object, Message: fmt.Sprintf(format, args...)}
}

func clock(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func pausedGate(d *decision, _ *fleet, e *entry) *cked.Blocker { return d.pause(e.Queue) }

func backOffGate(d *decision, _ *fleet, e *entry) *cked.Blocker {
	if !d.before(e.RetryAt) {
		return nil
	}
	return wait(cked.ReasonBudget, "drain.timeout", "it stalled and gave its slot to others; it is tried again from %s", clock(e.RetryAt))
}

func concurrencyGate(d *decision, f *fleet, e *entry) *cked.Blocker {
	if d.down(e) || len(f.slots) < d.settings.MaxConcurrent.Of(f.total) {
		return nil
	}
	return wait(cked.ReasonBudget, maxConcurrent, "all slots of max_concurrent: %s are taken; it opens when another node finishes", d.settings.MaxConcurrent)
}

func zoneGate(d *decision, f *fleet, e *entry) *cked.Blocker {
	limit, zone := d.settings.MaxPerZone, d.zone(e.node)
	if limit == nil || d.down(e) || f.zoneSlots[zone] < limit.Of(f.zoneSizes[zone]) {
		return nil
	}
	return wait(cked.ReasonBudget, maxPerZone, "all slots of max_per_zone: %s are taken in zone %q; it opens when a node there finishes", limit, zone)
}

func rateGate(d *decision, f *fleet, _ *entry) *cked.Blocker {
	limit := d.settings.MaxPerHour
	if limit == nil {
		return nil
	}
	excess := len(f.admissions) - max(limit.Of(f.total), 1)
	if excess < 0 {
		return nil
	}
	opens := f.admissions[excess].Add(time.Hour)
	d.before(opens)
	return wait(cked.ReasonBudget, maxPerHour, "max_per_hour: %s is used up; it opens at %s", limit, clock(opens))
}

func windowGate(d *decision, f *fleet, _ *entry) *cked.Blocker {
	if f.window == nil {
		f.window = &window{open: len(d.settings.Windows) == 0}
		for _, w := range d.settings.Windows {
			open, change := w.At(d.now)
			d.before(change)
			if f.window.open = f.window.open || open; !open && (f.window.opens.IsZero() || change.Before(f.window.opens)) {
				f.window.opens = change
			}
		}
	}
	if f.window.open {
		return nil
	}
	return wait(cked.ReasonWindow, "windows", "no window is open; the next opens at %s", clock(f.window.opens))
}

// window is whether any window is open, which is worked out once for all candidates.
type window struct {
	open  bool
	opens time.Time
}

func alertGate(d *decision, _ *fleet, _ *entry) *cked.Blocker {
	if d.settings.Alerts == nil {
		return nil
	}
	d.WantsAlerts = true
	unsettled, inDoubt := errors.AsType[*reading.UnsettledError](d.Alerts.Err)
	switch r := d.Alerts; {
	case !d.before(r.At.Add(freshFor)):
		return wait(cked.ReasonAlert, "prometheus", "Prometheus has not been read yet; it opens once that shows no matching alert")
	case inDoubt:
		return wait(cked.ReasonAlert, unsettled.Names[0], "%s", phrase.Clip(unsettled.Error()))
	case r.Err != nil:
		return wait(cked.ReasonAlert, "prometheus", "closed while Prometheus cannot be read: %s", phrase.Clip(r.Err.Error()))
	case len(r.Value) > 0:
		return wait(cked.ReasonAlert, r.Value[0], "firing: %s; it opens when no matching alert fires", phrase.List(r.Value))
	}
	return nil
}

// healthGate lets a person retire a dead node from a sick cluster, and nothing else: when many
// nodes are down at once, the fault is more likely in the network than in all of them.
func healthGate(d *decision, f *fleet, e *entry) *cked.Blocker {
	if f.unhealthy <= d.settings.MaxUnhealthy.Of(f.total) || e.vouchedDown() {
		return nil
	}
	return wait(cked.ReasonUnhealthyCluster, "max_unhealthy", "%d of %d nodes are not Ready or have failed a repair, and max_unhealthy is %s; it opens when they recover, or those repairs are deleted%s",
		f.unhealthy, f.total, d.settings.MaxUnhealthy, waiver(e, cked.ReasonUnhealthyCluster))
}

func lastNodeGate(d *decision, f *fleet, e *entry) *cked.Blocker {
	others := f.schedulable
	if takesPods(e.node) {
		others--
	}
	if others > 0 || d.down(e) && d.View.Nodes.Len() > 1 {
		return nil
	}
	return stuck(cked.ReasonLastNode, e.Node, "no other Ready, schedulable node would be left; add or uncordon one, or cancel this entry")
}

package alerts

import (
	"cmp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
)

// ownAlerts are those of deploy/monitoring/alerts.yml. If they closed the gate, one stalled drain
// would stop all others, and an entry that waits too long would keep itself waiting.
var ownAlerts = []model.LabelValue{
	"CkedNoLeader",
	"CkedNotDeciding",
	"CkedCutOff",
	"CkedStandingBy",
	"CkedHalted",
	"CkedUnreadableValue",
	"CkedDrainStalled",
	"CkedEntryNeedsAction",
	"CkedEntryStuck",
	"CkedEntryHeld",
	"CkedQueuePaused",
	"CkedRepairFailed",
	"CkedRolloutFailed",
	"CkedInventoryStale",
	"CkedNotificationsFailing",
}

const (
	severityLabel = "severity"
	// severityNone marks alerts that report no trouble, such as Watchdog, which always fires.
	severityNone = "none"
)

// selector picks the alerts that close the gate.
type selector struct {
	match map[string]string
	// external are the labels that Prometheus adds on the way to Alertmanager, but not in its API.
	external labels
}

func (s selector) alert(a alert) bool {
	return s.selects(func(name model.LabelName) (model.LabelValue, bool) {
		return cmp.Or(a.Labels[name], s.external[name]), true
	})
}

// rule says whether a rule may raise an alert that is selected.
func (s selector) rule(r rule) bool { return s.selects(r.fixedLabel) }

// selects assumes that a label whose value is not known matches.
func (s selector) selects(label func(model.LabelName) (value model.LabelValue, known bool)) bool {
	for name, want := range s.match {
		if value, known := label(model.LabelName(name)); known && string(value) != want {
			return false
		}
	}
	if s.match[model.AlertNameLabel] != "" {
		return true
	}
	name, _ := label(model.AlertNameLabel)
	severity, _ := label(severityLabel)
	return !slices.Contains(ownAlerts, name) && (severity != severityNone || s.match[severityLabel] == severityNone)
}

// fixedLabel returns the value of a label, and whether all alerts of the rule have that value.
func (r rule) fixedLabel(name model.LabelName) (model.LabelValue, bool) {
	if name == model.AlertNameLabel {
		return model.LabelValue(r.Name), true
	}
	value := r.Labels[name]
	return value, value != "" && !strings.Contains(string(value), "{{")
}

package clusterfile

import (
	"strings"
	"testing"
)

func TestABadTriggerIsRefusedWithItsPlace(t *testing.T) {
	const rest = "procedures: {wipe: {command: [wipe], destroys_data: true}}\ntriggers:\n- {name: ok, when: {label: a}, action: maintenance}\n- "
	for trigger, want := range map[string]string{
		"{name: ok, when: {label: a}, action: maintenance}":                         "name: \"ok\" is already the name of triggers[0]",
		"{when: {label: a}, action: maintenance}":                                   "name: \"\" cannot name a trigger",
		"{name: t, action: maintenance}":                                            "when: give exactly one",
		"{name: t, when: {label: a, taint: b}, action: maintenance}":                "when: give exactly one",
		"{name: t, when: {label: a = b}, action: maintenance}":                      "when.label: ",
		"{name: t, when: {taint: cked/retiring}, action: maintenance}":              "when.taint: \"cked/retiring\" is one of cked's own marks",
		"{name: t, when: {taint: 'a:Never'}, action: maintenance}":                  "when.taint: \"Never\" is not an effect",
		"{name: t, when: {condition: Sick=yes}, action: maintenance}":               "when.condition: \"yes\" is not the status",
		"{name: t, when: {label: a}, action: decommission}":                         "action: \"decommission\" is not known here; use reboot or maintenance",
		"{name: t, when: {label: a}, action: reboot}":                               "action: cluster.yml has no reboot.reboot_command",
		"{name: t, when: {label: a}, action: reboot, procedure: wipe}":              "procedure: a reboot runs no procedure",
		"{name: t, when: {label: a}, action: maintenance, procedure: wipe}":         "procedure: \"wipe\" has destroys_data",
		"{name: t, when: {label: a}, action: maintenance, procedure: wip}":          "procedure: cluster.yml has no procedure \"wip\"",
		"{name: t, when: {label: a}, action: maintenance, max_per_node_per_day: 0}": "max_per_node_per_day: ",
	} {
		if _, err := Parse("f", []byte(rest+trigger)); err == nil || !strings.Contains(err.Error(), "f:4: triggers[1]."+want) {
			t.Errorf("%s:\n got: %v\nwant: %s", trigger, err, want)
		}
	}
}

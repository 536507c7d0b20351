package cked

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

func (v *validator) triggers(path string, c *Cluster) {
	for i, t := range c.Triggers {
		at := indexPath(path, i)
		switch first := slices.IndexFunc(c.Triggers, func(other Trigger) bool { return other.Name == t.Name }); {
		case t.Name == "" || len(validation.IsValidLabelValue(t.Name)) > 0:
			v.fail(at+".name", "%.60q cannot name a trigger; use up to 63 letters, digits, dashes, dots and underscores, as in reboot-required", t.Name)
		case first < i:
			v.fail(at+".name", "%q is already the name of %s; give each trigger its own", t.Name, indexPath(path, first))
		}
		if signs := t.When.Signs(); len(signs) == 1 {
			v.sign(at+".when."+string(signs[0].Kind), signs[0])
		} else {
			v.fail(at+".when", "give exactly one of label, annotation, taint and condition, as in {condition: KernelDeadlock=True}")
		}
		v.duration(at+".for", t.For, 0)
		v.number(at+".max_per_node_per_day", t.MaxPerNodePerDay, 1)
		v.triggerAction(at, t, c)
	}
}

func (v *validator) sign(path string, s Sign) {
	if s.Kind == ConditionSign {
		if len(validation.IsQualifiedName(s.Key)) > 0 {
			v.fail(path, "%.60q is not the type of a condition; write Type=Status with no spaces, as in KernelDeadlock=True", s.Key)
		} else if !slices.Contains(signStatuses, s.Value) {
			v.fail(path, "%.60q is not the status of a condition; use %s", s.Value, oneOf(signStatuses))
		}
		return
	}
	v.check(path, checkLabelKey(s.Key))
	if strings.HasPrefix(s.Key, "cked/") {
		v.fail(path, "%.60q is one of cked's own marks, which triggers ignore; use a key of your own", s.Key)
	}
	if s.Kind != AnnotationSign {
		v.check(path, checkLabelValue(s.Value))
	}
	if s.Effect != "" && !slices.Contains(signEffects, string(s.Effect)) {
		v.fail(path, "%.60q is not an effect; use %s", s.Effect, oneOf(signEffects))
	}
}

func (v *validator) triggerAction(path string, t Trigger, c *Cluster) {
	validateChoice(v, path+".action", t.Action)
	switch queue := Queue(t.Action); {
	case queue == Reboots && t.Procedure != "":
		v.fail(path+".procedure", "a reboot runs no procedure; remove it, or use action: maintenance")
	case queue == Reboots && len(c.Reboot.RebootCommand) == 0:
		v.fail(path+".action", "cluster.yml has no reboot.reboot_command; add one")
	case t.Procedure != "":
		p, err := c.FindProcedure(t.Procedure)
		v.check(path+".procedure", err)
		if err == nil && p.DestroysData {
			v.fail(path+".procedure", "%q has destroys_data, and a node can set off a trigger by itself; "+
				"name another procedure, and start this one with `ckecli maintenance start`", t.Procedure)
		}
	}
}

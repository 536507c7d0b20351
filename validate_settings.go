package cked

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (v *validator) decommission(path string, d Decommission) {
	validateChoice(v, path+".unlisted", d.Unlisted)
	v.share(path+".approve_above", d.ApproveAbove)
	v.limit(path+".max_concurrent", &d.MaxConcurrent)
	v.limit(path+".max_per_zone", d.MaxPerZone)
	v.check(path+".zone_label", checkLabelKey(d.ZoneLabel))
	v.limit(path+".max_per_hour", d.MaxPerHour)
	v.share(path+".max_unhealthy", d.MaxUnhealthy)
	v.duration(path+".dead_after", d.DeadAfter, 0)
	for i, w := range d.Windows {
		at := indexPath(path+".windows", i)
		_, err := w.spec()
		v.check(at+".schedule", err)
		v.duration(at+".duration", w.Duration, time.Second)
		_, err = w.zone()
		v.check(at+".time_zone", err)
	}
	if d.Alerts != nil {
		v.alerts(path+".alerts", *d.Alerts)
	}
	v.duration(path+".settle", d.Settle, 0)
	v.drain(path+".drain", d.Drain)
	for _, point := range slices.Sorted(maps.Keys(d.Hooks)) {
		at := indexPath(path+".hooks", point)
		validateChoice(v, at, point)
		v.command(at+".command", d.Hooks[point].Command)
		v.duration(at+".timeout", d.Hooks[point].Timeout, 0)
		v.hookQueues(at+".queues", point, d.Hooks[point].Queues)
	}
	v.budgets(path+".budgets", d.Budgets)
}

func (v *validator) alerts(path string, a Alerts) {
	// The URL may hold a password, so it is not quoted.
	if u, err := url.Parse(string(a.URL)); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		v.fail(path+".url", "this is not an HTTP URL; write Prometheus's, as in http://prometheus.monitoring:9090")
	}
	if _, ok := a.Match[""]; ok {
		v.fail(path+".match", "a label has no name; write pairs such as severity: critical")
	}
}

func (v *validator) reboot(path string, r Reboot) {
	v.optionalCommand(path+".reboot_command", r.RebootCommand)
	v.optionalCommand(path+".boot_check_command", r.BootCheckCommand)
	v.number(path+".max_concurrent_reboots", r.MaxConcurrentReboots, 1)
	v.duration(path+".return_timeout", r.ReturnTimeout, 0)
	v.commandLimits(path, r.CommandLimits)
	v.eviction(path, r.Eviction)
}

func (v *validator) repair(path string, r Repair) {
	for i, p := range r.RepairProcedures {
		at := indexPath(path+".repair_procedures", i)
		if len(p.MachineTypes) == 0 {
			v.fail(at+".machine_types", "the procedure is for no machine; list the types that it repairs")
		}
		seen := map[string]bool{}
		for j, op := range p.RepairOperations {
			at := indexPath(at+".repair_operations", j)
			if op.Operation == "" || seen[op.Operation] {
				v.fail(at+".operation", "%.60q does not tell this operation apart; give it a name of its own", op.Operation)
			}
			seen[op.Operation] = true
			v.repairOperation(at, op)
		}
	}
	v.number(path+".max_concurrent_repairs", r.MaxConcurrentRepairs, 1)
	v.eviction(path, r.Eviction)
}

func (v *validator) repairOperation(path string, op RepairOperation) {
	if len(op.RepairSteps) == 0 {
		v.fail(path+".repair_steps", "the operation has no step; list at least one")
	}
	for i, step := range op.RepairSteps {
		at := indexPath(path+".repair_steps", i)
		v.command(at+".repair_command", step.RepairCommand)
		v.commandLimits(at, step.CommandLimits)
		v.number(at+".watch_seconds", step.WatchSeconds, 0)
	}
	v.command(path+".health_check_command", op.HealthCheckCommand)
	v.number(path+".command_timeout_seconds", op.CommandTimeoutSeconds, 0)
	v.optionalCommand(path+".success_command", op.SuccessCommand)
	v.number(path+".success_command_timeout", op.SuccessCommandTimeout, 0)
}

func (v *validator) commandLimits(path string, l CommandLimits) {
	v.number(path+".command_timeout_seconds", l.CommandTimeoutSeconds, 0)
	v.number(path+".command_retries", l.CommandRetries, 0)
	v.number(path+".command_interval", l.CommandInterval, 0)
}

func (v *validator) eviction(path string, e Eviction) {
	v.number(path+".eviction_timeout_seconds", e.EvictionTimeoutSeconds, 1)
	v.number(path+".evict_retries", e.EvictRetries, 0)
	v.number(path+".evict_interval", e.EvictInterval, 0)
	v.labelSelector(path+".protected_namespaces", e.ProtectedNamespaces)
	v.labelSelector(path+".protected_job_pods", e.ProtectedJobPods)
}

func (v *validator) labelSelector(path string, s *metav1.LabelSelector) {
	if _, err := metav1.LabelSelectorAsSelector(s); err != nil {
		v.fail(path, "%.300s; write matchLabels or matchExpressions as in a Kubernetes object", err)
	}
}

func (v *validator) command(path string, args CommandLine) {
	if len(args) == 0 || strings.TrimSpace(args[0]) == "" {
		v.fail(path, "the command is empty; list the program and then its arguments")
	}
}

func (v *validator) optionalCommand(path string, args CommandLine) {
	if len(args) > 0 {
		v.command(path, args)
	}
}

func (v *validator) number(path string, n *int, least int) {
	if n != nil && *n < least {
		v.fail(path, "%d is too small; use %d or more", *n, least)
	}
}

func (v *validator) duration(path string, d Duration, least time.Duration) {
	if d.Duration < least {
		v.fail(path, "%s is too short; use %s or more", d, Duration{least})
	}
}

func (v *validator) share(path string, s Share) {
	if s.n < 0 || s.percent && s.n > 100 {
		v.fail(path, "%s is out of range; use a count from 0, or a percentage up to 100%%", s)
	}
}

// limit checks a Share that bounds how many nodes are admitted. Nil is no bound.
func (v *validator) limit(path string, s *Share) {
	if s == nil {
		return
	}
	if s.n == 0 {
		v.fail(path, "%s would admit no node, ever; use 1 or more, and ckecli decommission disable to pause", s)
	}
	v.share(path, *s)
}

package sim

import "time"

// faults makes things go wrong. Each run draws its own few kinds, as a run with all of them at once
// would seldom get far enough for any one to matter.
type faults struct {
	*workload
	mishaps   []mishap
	accidents []accident
	// percent is the share of requests that meet a mishap, and also of those that meet an accident.
	percent int
	// left bounds the accidents.
	left int
}

// accident is something that happens, to a node if it is about one.
type accident func(f *faults, node string)

// doing returns the accident that runs some commands on the node.
func doing(commands ...string) accident {
	return func(f *faults, node string) {
		for _, command := range commands {
			f.do(command + " " + node)
		}
	}
}

// passing returns the accident that runs a command, and a while later another.
func passing(first, second string) accident {
	return func(f *faults, node string) {
		f.do(first + " " + node)
		f.after(f.between(0, longestDelay), func() { f.do(second + " " + node) })
	}
}

var accidents = []accident{
	// People change their minds.
	doing("cancel"), doing("cancel queue=reboot"), doing("cancel queue=repair"), doing("cancel", "add"),
	doing("add"), doing("approve"), doing("approve powered-off=true"), doing("forget"), doing("reboot"), doing("repair"),
	passing("disable", "enable"), passing("disable queue=reboot", "enable queue=reboot"),
	func(f *faults, node string) { f.relist(node) },
	func(f *faults, _ string) { f.relist(f.some(len(f.targets))) },
	func(f *faults, node string) { f.dedicate(node) },
	func(f *faults, _ string) { f.do("corrupt") },

	// Others write to Nodes.
	doing("heartbeat"), doing("cordon"), doing("uncordon"), doing("taint"), doing("exclude"), doing("delete-node"),

	// Machines fail, come back, and are swapped.
	doing("power-off"), doing("cut-off"), doing("bring-back"), passing("power-off", "bring-back"), passing("cut-off", "bring-back"),
	passing("bring-back", "cut-off"), doing("replace"), doing("delete-node", "replace"), doing("delete-node", "bring-back"),

	// Nodes blip, and addresses move.
	func(f *faults, node string) { f.flicker(node) },
	func(f *faults, _ string) { f.flicker(f.some(len(f.targets))) },
	doing("lease"), func(f *faults, node string) { f.reassign(node) },
	func(f *faults, node string) {
		f.do(pick(f.world, "power-off ", "cut-off ") + node)
		f.reassign(node)
	},

	// Workloads and programs misbehave.
	func(f *faults, _ string) { f.do("scale web " + pick(f.world, "0", "2", "4")) },
	func(f *faults, node string) {
		f.do("stall pods 10s")
		f.do("app " + f.newID("squatter") + " " + node + " pinned=true")
	},
	func(f *faults, _ string) { f.upset() },
	func(f *faults, _ string) { passing("break", "mend")(f, "web") },
	func(f *faults, _ string) { passing("alert Fire", "alert")(f, "") },
	func(f *faults, _ string) {
		program := "exit " + pick(f.world, "notify", programPowerOff, programReboot)
		passing(program+pick(f.world, " 1", " 75"), program+" 0")(f, "")
	},

	// The leader falls behind, or is deposed and is slow to notice.
	(*faults).stallWatch, (*faults).stallWatch, (*faults).stallWatch, (*faults).revokeLease,
}

func newFaults(l *workload) *faults {
	f := &faults{workload: l, percent: pick(l.world, 2, 5, 10), left: 12}
	for range 3 {
		f.mishaps = append(f.mishaps, pick(l.world, slow, lost, forbidden, unanswered, late, crashBefore, crashAfter, frozen))
	}
	for range 6 {
		f.accidents = append(f.accidents, pick(l.world, accidents...))
	}
	return f
}

// rage lets faults happen for a while, and returns when the last of them has run its course.
func (f *faults) rage(d time.Duration) {
	// A decision from a stalled cache may be held up on its way to etcd too.
	f.check.blur, f.check.disturbed = 3*longestDelay, f.now+d+3*longestDelay
	for range 3 {
		f.after(f.between(0, d), func() { f.strike(pick(f.world, f.targets...)) })
	}
	f.mishap = f.meet
	f.pass(d)
	f.mishap = nil
	f.logf(everything, "no more faults")
	f.pass(longestDelay)
}

// meet draws what becomes of a request. Accidents are aimed at the instant between a read and the
// write that rests on it, which chance alone would seldom hit.
func (f *faults) meet(r *request) mishap {
	if r.node != "" && r.node != anchor && f.chance(f.percent) {
		f.after(f.between(0, 10*time.Millisecond), func() { f.strike(r.node) })
	}
	if !f.chance(f.percent) {
		return none
	}
	fate := pick(f.world, f.mishaps...)
	if fate == forbidden && r.to != toKubernetes {
		return lost
	}
	return fate
}

func (f *faults) strike(node string) {
	if f.left--; f.left >= 0 {
		pick(f.world, f.accidents...)(f, node)
	}
}

func (f *faults) stallWatch(string) {
	if watch := pick(f.world, nodes, nodes, pods, budgets, workloads, etcd); f.leader.stalled[watch] < f.now {
		f.do("stall " + streamNames[watch] + " " + f.between(0, longestDelay).Round(time.Millisecond).String())
	}
}

func (f *faults) revokeLease(string) {
	s := f.leader
	f.logf(everything, "%s: its lease is revoked", s.name)
	s.depose(0)
	f.after(f.between(0, leaseTTL), s.stop)
}

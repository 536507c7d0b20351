package sim

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/model/live"
)

// do runs one command: a verb, words, and options written as key=value. Transcripts are made of
// commands, and so are random workloads, whose traces therefore read alike.
func (w *world) do(line string) {
	if w.err != nil {
		return
	}
	w.logf(everything, "$ %s", line)
	verb, text, _ := strings.Cut(line, " ")
	switch a := newArguments(w, text); {
	case verb == "cluster":
		w.readCluster(text)
	case worldCommands[verb] != nil:
		worldCommands[verb](w, a)
		a.rejectRest()
	case adminCommands[verb] != nil:
		adminCommands[verb](w, a)
		a.rejectRest()
	case maintenanceCommands[verb] != nil:
		maintenanceCommands[verb](w, a)
		a.rejectRest()
	case machineCommands[verb] != nil:
		for _, m := range a.machines() {
			machineCommands[verb](w, m)
		}
		a.rejectRest()
	default:
		w.failf("there is no command %q", verb)
	}
}

var worldCommands = map[string]func(*world, *arguments){
	// nodes NAME... [zone=Z] [control-plane=true] [netboot=true]
	"nodes": func(w *world, a *arguments) {
		for _, name := range a.words {
			m := &machine{name: name, zone: a.text("zone"), controlPlane: a.flag("control-plane"), netboot: a.flag("netboot")}
			m.member, w.machines = m.controlPlane, append(w.machines, m)
			if w.hardware.install(m); w.now == 0 {
				m.installed, m.switched, m.changed, m.registered = longAgo, longAgo, longAgo, longAgo
			}
		}
	},
	// app NAME NODE... [kind=K] [pinned=true] [zone=Z] [min-ready=SECONDS] [max-surge=0] [max-unavailable=N] [ANNOTATION=VALUE]...
	"app": func(w *world, a *arguments) {
		name, nodes := a.shift(), a.machines()
		made := &app{name: name, kind: kind(cmp.Or(a.text("kind"), string(deployment)))}
		if a.flag("pinned") {
			made.pinned = nodes[0]
		}
		made.zone, made.maxSurge, made.minReady = a.text("zone"), a.number("max-surge", 1), time.Duration(a.number("min-ready", 0))*time.Second
		made.annotations = a.annotations()
		w.deploy(made, nodes)
		if most := a.number("max-unavailable", -1); most >= 0 {
			w.protect(made, most)
		}
	},
	// scale APP N
	"scale": func(w *world, a *arguments) {
		if scaled, replicas := a.app(), a.parse(a.shift()); !scaled.deleted && scaled.replicas != replicas {
			scaled.replicas = replicas
			w.editApp(scaled)
		}
	},
	// roll-out APP gives a Deployment a new template.
	"roll-out": func(w *world, a *arguments) {
		if rolled := a.app(); rolled.kind == deployment && !rolled.deleted {
			w.editApp(rolled)
			w.saveSet(rolled.newSet(0))
		}
	},
	"delete-app": func(w *world, a *arguments) { w.deleteApp(a.app()) },
	// break APP keeps its new pods from starting, and cramp APP from being scheduled, until mend APP.
	"break": func(_ *world, a *arguments) { a.app().broken = true },
	"cramp": func(_ *world, a *arguments) {
		cramped := a.app()
		cramped.cramped, cramped.everCramped = true, true
	},
	"mend": func(w *world, a *arguments) {
		mended := a.app()
		mended.broken, mended.cramped = false, false
		w.controllers.stir()
	},
	// blip DURATION NODE...
	"blip": func(w *world, a *arguments) {
		d := a.duration()
		for _, m := range a.machines() {
			w.hardware.blip(m, d)
		}
	},
	// lease NODE [ADDRESS] gives a machine that address, or a new one.
	"lease": func(w *world, a *arguments) {
		name, address := a.shift(), a.shift()
		if address == "" {
			address = w.hardware.freeAddress()
		}
		a.words = []string{name}
		for _, m := range a.machines() {
			w.hardware.lease(m, address)
		}
	},
	// exit PROGRAM STATUS
	"exit": func(w *world, a *arguments) { w.hardware.exits[a.shift()] = a.parse(a.shift()) },
	// alert [NAME]
	"alert": func(w *world, a *arguments) { w.alert, w.alertSince = a.shift(), w.now },
	"crash": func(w *world, _ *arguments) { w.leader.crash() },
	// stall WATCH DURATION holds up one of the leader's watches.
	"stall": func(w *world, a *arguments) {
		watch, s := a.watch(), w.leader
		s.stalled[watch] = max(s.stalled[watch], w.now+a.duration())
		w.check.disturbed = max(w.check.disturbed, s.stalled[watch])
	},

	"wait": func(w *world, a *arguments) { w.pass(a.duration()) },
	// show entries|operators says how much the trace tells.
	"show": func(w *world, a *arguments) {
		w.shown = map[string]detail{"entries": entries, "operators": operators, "everything": everything}[a.shift()]
	},
	"status": func(w *world, _ *arguments) { w.printStatus() },
}

// machineCommands are what befalls machines, and what people and other tools do to Nodes.
var machineCommands = map[string]func(*world, *machine){
	"power-off": func(w *world, m *machine) { w.hardware.switchTo(m, off) },
	"cut-off": func(w *world, m *machine) {
		if m.power == up {
			w.hardware.switchTo(m, cutOff)
		}
	},
	// bring-back ends either. A kubelet registers only as it starts.
	"bring-back": func(w *world, m *machine) {
		if m.power == cutOff && m.node != nil {
			w.hardware.switchTo(m, up)
		} else {
			w.hardware.boot(m)
		}
	},
	"replace": func(w *world, m *machine) { w.hardware.install(m) },
	// A machine that is patched needs no procedure. Until it is fixed, one fails on a machine that is
	// spoiled, and its check fails on one that is botched.
	"patch": func(_ *world, m *machine) { m.patched = true },
	"spoil": func(_ *world, m *machine) { m.failing = []string{programPatch, programKernel} },
	"botch": func(_ *world, m *machine) { m.failing = []string{programVerify} },
	"fix":   func(_ *world, m *machine) { m.failing = nil },
	"delete-node": func(w *world, m *machine) {
		if m.node != nil {
			w.setNode(m, nil, nil)
		}
	},
	"heartbeat": editing(func(*corev1.Node) {}),
	"cordon":    editing(func(n *corev1.Node) { n.Spec.Unschedulable = true }),
	"uncordon":  editing(func(n *corev1.Node) { n.Spec.Unschedulable = false }),
	"taint":     editing(func(n *corev1.Node) { setTaint(n, "theirs", true) }),
	"exclude":   editing(func(n *corev1.Node) { n.Labels[corev1.LabelNodeExcludeBalancers] = "theirs" }),
	"describe": func(w *world, m *machine) {
		if m.node == nil {
			w.printf("%s has no Node, and is %s", m.name, m.power)
		} else {
			w.printf("%s has%s", m.name, spell("", marksOf(m.node)))
		}
	},
}

func editing(change func(*corev1.Node)) func(*world, *machine) {
	return func(w *world, m *machine) {
		if m.node != nil {
			node := live.Editable(m.node)
			change(node)
			w.setNode(m, node, nil)
		}
	}
}

func (w *world) readCluster(text string) {
	if c, err := clusterfile.Parse("cluster.yml", []byte(text)); err != nil {
		w.failf("%w", err)
	} else {
		w.db.setCluster(c)
	}
}

// printStatus lists what each entry waits for, by reason and object: messages are free to change.
func (w *world) printStatus() {
	for _, e := range w.stored.Entries {
		var waits []string
		for _, b := range w.stored.Progress[e.ID()].Blockers {
			waits = append(waits, string(b.Reason)+" ("+strings.TrimPrefix(b.Object, namespace+"/")+")")
		}
		if waits != nil {
			w.printf("%s, and waits on %s", describe(e), strings.Join(waits, ", "))
		} else if !e.Status.Finished() {
			w.printf("%s", describe(e))
		}
	}
	for _, r := range w.stored.Rollouts {
		w.printf("%s", describeRollout(r))
	}
	for _, n := range w.stored.Notices {
		w.printf("%s has the notice %s", n.Node, n.Kind)
	}
}

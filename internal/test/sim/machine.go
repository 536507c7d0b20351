package sim

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

const maxPods = 110

// machine is whatever hardware answers to a name.
type machine struct {
	name, zone   string
	controlPlane bool
	// serial is its systemUUID, and installed when it took the name.
	serial    string
	installed moment
	boots     int
	// netboot says that it gets a new machineID at each boot.
	netboot bool
	// address is the one that leads to it, whatever its Node reports. It is empty once it has been given away.
	address string
	// unwell is until when its kubelet reports NotReady, while it and its pods run on.
	unwell   moment
	power    power
	switched moment
	// patched says that a procedure has nothing left to do, and failing holds the programs that fail on it.
	patched bool
	failing []string
	// member says that the cluster's own etcd has a member on it.
	member bool
	// node is the Node of its name, or nil. changed is when that last came, went, or changed in
	// readiness or hardware, and registered is the same without readiness.
	node                *corev1.Node
	changed, registered moment
}

// hardware powers the machines, gives them addresses, and runs programs on them.
type hardware struct {
	*world
	// leases counts the addresses that have been handed out.
	leases int
	// exits holds the exit status of each program.
	exits map[string]int
}

type power string

const (
	up     power = "up"
	cutOff power = "cut off" // it runs on, but cannot be reached
	off    power = "off"
)

// machine returns the one of a name. Until a repair has found a Node, an address stands for the name.
func (w *world) machine(name string) *machine {
	for _, m := range w.machines {
		if m.name == name {
			return m
		}
	}
	return w.ordered[name]
}

func (m *machine) ready() bool {
	return m.node != nil && m.node.Status.Conditions[0].Status == corev1.ConditionTrue
}

// install puts new hardware behind a name. Its kubelet takes over a Node that is still there.
func (hw *hardware) install(m *machine) {
	m.serial, m.installed = hw.newID("machine-"), hw.now
	m.patched, m.failing = false, nil
	for _, p := range slices.Clone(hw.pods) {
		if p.node == m {
			hw.removePod(p)
		}
	}
	hw.boot(m)
}

func (hw *hardware) boot(m *machine) {
	if m.boots, m.unwell = m.boots+1, 0; m.address == "" {
		m.address = hw.freeAddress()
	}
	if m.netboot {
		hw.check.netbooted(m)
	}
	hw.switchTo(m, up)
	hw.register(m)
}

func (hw *hardware) switchTo(m *machine, p power) {
	m.power, m.switched = p, hw.now
	hw.logf(everything, "%s is %s", m.name, p)
	if p == up && m.node != nil {
		hw.register(m)
	}
	hw.controllers.stir()
}

// blip has a running machine's kubelet report NotReady for a while.
func (hw *hardware) blip(m *machine, d time.Duration) {
	report := func() {
		if m.power == up && m.node != nil {
			hw.register(m)
		}
	}
	if m.power == up {
		m.unwell = hw.now + d
		hw.check.blipped(m)
		report()
		hw.after(d, report)
	}
}

// register is a kubelet's report, which makes a Node if there is none.
func (hw *hardware) register(m *machine) {
	node := m.node
	if node == nil {
		node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{
			Name: m.name, UID: types.UID(hw.newID("node-")),
			Labels: map[string]string{corev1.LabelHostname: m.name, corev1.LabelTopologyZone: m.zone},
		}}
		node.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(maxPods, resource.DecimalSI)}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady}}
		if m.controlPlane {
			node.Labels[cked.ControlPlaneLabel] = ""
		}
	}
	status := corev1.ConditionTrue
	if hw.now < m.unwell {
		status = corev1.ConditionFalse
	}
	node = hw.withReadiness(node, status)
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.address}, {Type: corev1.NodeHostName, Address: m.name}}
	info := &node.Status.NodeInfo
	if info.SystemUUID, info.MachineID, info.BootID = m.serial, m.serial, strconv.Itoa(m.boots); m.netboot {
		info.MachineID += "-" + info.BootID
	}
	hw.setNode(m, node, nil)
}

func (hw *hardware) withReadiness(node *corev1.Node, status corev1.ConditionStatus) *corev1.Node {
	node = live.Editable(node)
	if c := &node.Status.Conditions[0]; c.Status != status {
		c.Status, c.LastTransitionTime = status, metav1.NewTime(hw.time().Truncate(time.Second))
	}
	setTaint(node, corev1.TaintNodeUnreachable, status == corev1.ConditionUnknown)
	setTaint(node, corev1.TaintNodeNotReady, status == corev1.ConditionFalse)
	return node
}

func setTaint(node *corev1.Node, key string, on bool) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	if on {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
}

// The programs that do something to a machine. Any other only exits.
const (
	programPowerOff = "power-off"
	programReboot   = "reboot"
	programIsUp     = "is-up"
	// These make up procedures. The kernel's patches and reboots.
	programPatch     = "patch"
	programKernel    = "patch-kernel"
	programIsPatched = "is-patched"
	programVerify    = "verify"
)

// exitUnreached is how ssh ends when nothing answers, or a host with another key does.
const exitUnreached = 255

// execute runs a hook or a command. One that misses its machine fails and does nothing, so that a
// miss which the checker excuses is no excuse for what follows.
func (hw *hardware) execute(p cked.Program, by *task) cked.Exit {
	name, address, m := p.Args[0], target(p), hw.machine(by.Node)
	exit := cked.Exit{Status: hw.exits[name]}
	if slices.Contains(m.failing, name) || name == programIsPatched && !m.patched {
		exit.Status = 1
	}
	if hw.answering(address) != m {
		exit.Status = exitUnreached
	}
	hw.logf(operators, "%s %s: %s %s exits %d", by.name, m.name, name, address, exit.Status)
	hw.check.programSent(m, address, by)
	hw.check.programRan(m, exit.Status == 0, by)
	switch {
	case exit.Status != 0:
	case name == programPowerOff:
		hw.switchTo(m, off)
	case name == programIsUp:
		exit.Stdout = strconv.FormatBool(m.power == up)
	case name == programPatch:
		m.patched = true
	case name == programReboot, name == programKernel:
		m.patched = m.patched || name == programKernel
		hw.switchTo(m, off)
		// The shortest reboots are over before the Node shows NotReady.
		since := hw.now
		hw.after(2*nodeGrace-hw.between(0, 2*nodeGrace), func() {
			if m.switched == since {
				hw.boot(m)
			}
		})
	}
	return exit
}

func (w *world) members() []cked.Member {
	var members []cked.Member
	for i, m := range w.machines {
		if m.member {
			members = append(members, cked.Member{ID: uint64(i), Name: m.name, PeerURLs: []string{"https://" + m.name + ":2380"}, Healthy: m.power == up})
		}
	}
	return members
}
